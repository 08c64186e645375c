import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ownerName } from "../../src/file-lock.ts";
import { memoryLimit } from "../../src/profile/memory-limit.ts";
import { execute, output, scratch, TIDEMARK, tidemark } from "../support/index.ts";
import { store } from "./stored.ts";

const MiB = 2 ** 20;

function limitWith(files: Record<string, string | number>, env = {}) {
  const root = scratch();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return memoryLimit(env, root);
}

describe("the engine's share", () => {
  test("is a third of the machine's memory, and 4 GiB at most", () => {
    expect(limitWith({}).bytes).toBe(Math.min(4096 * MiB, Math.floor(totalmem() / 3)));
  });

  test.each<[string, Record<string, string | number>]>([
    [
      "a Slurm job, above its task's group",
      {
        "proc/self/cgroup": "0::/job_7/step_0/task_0",
        "sys/fs/cgroup/job_7/memory.max": 600 * MiB,
        "sys/fs/cgroup/job_7/step_0/memory.max": 900 * MiB,
        "sys/fs/cgroup/job_7/step_0/task_0/memory.max": "max",
      },
    ],
    [
      "a container under cgroup v1, which has the host's path",
      {
        "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 600 * MiB,
        "sys/fs/cgroup/memory/other/memory.limit_in_bytes": 450 * MiB,
      },
    ],
  ])("is a third of the limit of %s", (_, files) => {
    expect(limitWith(files)).toEqual({ bytes: 200 * MiB, reason: "under the cgroup's limit" });
    expect(limitWith(files, { TIDEMARK_MEMORY: "1G" }).bytes).toBe(1024 * MiB);
  });

  test.each(["lots", "4", "-1G"])("cannot be set to %s", (text) => {
    expect(() => limitWith({}, { TIDEMARK_MEMORY: text })).toThrow(/TIDEMARK_MEMORY .* 128M or more/);
  });
});

describe("a question", () => {
  let profile: string;
  beforeAll(async () => {
    profile = await store({ processes: [{ process_id: 1 }] });
  });
  const ask = (sql: string, TMPDIR = scratch()) =>
    tidemark(["query", profile, sql, "--json"], { env: { TIDEMARK_MEMORY: "128M", TMPDIR } });
  const LARGE_TABLE = "CREATE TEMP TABLE t AS SELECT hash(i) a, hash(i + 1) b, hash(i + 2) c FROM range(8000000) r(i);";

  test("that outgrows the memory is answered from disk, and leaves nothing there", () => {
    const folder = scratch();
    const { stdout } = ask(
      `${LARGE_TABLE} SELECT count(*) n, EXISTS (FROM duckdb_temporary_files()) spilled FROM t`,
      folder,
    );
    expect(JSON.parse(stdout)).toEqual([{ n: 8_000_000, spilled: true }]);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("never has all pairs compared in an ASOF join, however few rows the engine expects", () => {
    const { stdout } = ask("EXPLAIN FROM range(3) a(i) ASOF JOIN range(1000) b(i) ON a.i >= b.i");
    expect(stdout).toContain("ASOF_JOIN");
  });

  test("needs a disk only if it outgrows the memory", () => {
    const missing = join(scratch(), "missing");
    expect(ask("SELECT 1", missing).status).toBe(0);
    expect(ask(LARGE_TABLE, missing)).toMatchObject({ status: 2, stderr: expect.stringMatching(/missing .* TMPDIR/) });
  });

  test.each([
    ["SELECT len(list(i)) FROM range(10000000000) r(i)", /more memory than the 128 MiB .* TIDEMARK_MEMORY/],
    ["FROM range(10000000000)", /outgrew the memory .* LIMIT/],
    ["SELECT if(i = 1000000, error('late'), i) FROM range(2000000) r(i); SELECT 1", /the query failed: .*late/],
  ])("such as %s is refused with its cause", (sql, cause) => {
    expect(ask(sql)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(cause) });
  });

  test("is refused in words under ulimit -v", () => {
    const query = [TIDEMARK, "query", profile, "SELECT len(list(i)) FROM range(10000000000) r(i)"];
    const { status, stderr } = execute(["sh", "-c", 'ulimit -v 2500000; exec "$@"', "sh", ...query]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("may use under `ulimit -v`")]);
  });

  test("clears away what a killed reader spilled, and not what a running one did", () => {
    const folder = scratch();
    const deadPid = output(["sh", "-c", "echo $$"]).trim();
    const spills = [ownerName().replace(/^\d+/, deadPid), ownerName()].map((owner) =>
      join(folder, `tidemark-spill-${crypto.randomUUID()}-${encodeURIComponent(owner)}`),
    );
    for (const spill of spills) mkdirSync(spill);
    ask("SELECT 1", folder);
    expect(spills.map(existsSync)).toEqual([false, true]);
  });
});
