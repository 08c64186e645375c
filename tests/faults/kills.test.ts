// Kills at seeded random moments. KILLS=200 runs as many of each kind.
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { open } from "../../src/api/index.ts";
import { checkLiveness } from "../../src/capture/finish/liveness.ts";
import { listFolder } from "../../src/profile/folder.ts";
import { readManifest } from "../../src/profile/manifest.ts";
import { TABLES } from "../../src/profile/schema.ts";
import { expectConsistent } from "../collectors/heap/consistency.ts";
import { sql } from "../collectors/heap/support.ts";
import { eventually, start, startRun } from "../launch/running.ts";
import { compile, execute, needs, scratch, TIDEMARK, tidemark } from "../support/index.ts";

const KILLS = Number(process.env.KILLS ?? 3);
const BYTES = { small: 40, large: 1 << 20, mapped: 8192 };

/** `share` is of the time in which the kill may come. */
function moments(seed: number) {
  const shares = fc.sample(fc.nat(10_000), { seed, numRuns: KILLS, unbiased: true });
  return shares.map((share, index) => ({ index: index + 1, share: share / 10_000 }));
}

/** Unlike a timer, it keeps fractions of a millisecond. */
const pause = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
/** From 50 µs, when the program is still being loaded, to 100 ms. */
const intoTheProgram = (share: number) => pause(0.05 * 2000 ** share);

let steady: string;
let startMs: number;

beforeAll(() => {
  steady = compile("tests/faults/steady.c", ["-fno-builtin"]);
  const timeOfRun = () => {
    const before = performance.now();
    tidemark(["run", "--raw", "-o", join(scratch(), "p"), "true"]);
    return performance.now() - before;
  };
  startMs = Math.min(timeOfRun(), timeOfRun());
});

/** A shell tells its pid, and then becomes the program. */
function startSteady(threads: number, flags = ["--raw"]) {
  const books = join(scratch(), "books");
  writeFileSync(books, Buffer.alloc(4096));
  const run = startRun(["sh", "-c", 'echo $$; exec "$@"', "sh", steady, books, `${threads}`], flags);
  const program = async () => Number(run.seen.stdout || (await once(run.child.stdout, "data")));
  return { ...run, books, threads, program };
}

async function expectTrueToBooks({ profile, books, threads }: ReturnType<typeof startSteady>) {
  const opened = await open(profile);
  const [report, rows] = [await opened.report(), await opened.top({ by: "function", blame: "caller", limit: 0 })];
  if (report.spaces.mmap) rows.push(...(await opened.top({ space: "mmap", by: "function", blame: "caller" })));
  const runs = await opened.query("FROM runs");
  await expectConsistent((text) => opened.query(text), threads).finally(() => opened.close());
  const counters = readFileSync(books);
  for (const [kind, [name, bytes]] of Object.entries(BYTES).entries()) {
    const [begun, done, freesBegun, freesDone] = [0, 8, 16, 24].map((at) => counters.readUIntLE(32 * kind + at, 6));
    const row = rows.find((row) => row.function === name) ?? { count: 0, bytes: 0, freedCount: 0, leakedBytes: 0 };
    expect(row.count, name).toSatisfy((count) => done! <= count && count <= begun!);
    expect(row.freedCount, name).toSatisfy((count) => freesDone! <= count && count <= freesBegun!);
    expect(row).toMatchObject({ bytes: row.count * bytes, leakedBytes: (row.count - row.freedCount) * bytes });
  }
  expect(report.processes.map(({ ending }) => ending)).not.toContain("running");
  expect(report.findings.map(({ rule }) => rule)).not.toContain("leak");
  return { ...report, runs };
}

test.each(moments(1))("the program is killed, $index", async ({ index, share }) => {
  const run = startSteady(index % 2 ? 3 : 1);
  const pid = await run.program();
  intoTheProgram(share);
  process.kill(pid, "SIGKILL");
  expect(await run.ended).toBe("SIGKILL");
  const { processes, runs } = await expectTrueToBooks(run);
  expect(runs).toMatchObject([{ pid, signal: 9 }]);
  // It may die within its exec.
  for (const { ending, exit } of processes) expect(ending === "exec" || exit === 137).toBe(true);
});

test.each(moments(2))("tidemark run is killed, alone or with its group, $index", async ({ index, share }) => {
  const run = startSteady(index % 2 ? 3 : 1);
  if (index % 3 === 0) pause(startMs * (0.5 + 0.6 * share));
  else await run.program().then(() => intoTheProgram(share));
  process.kill(index % 4 < 2 ? run.pid : -run.pid, "SIGKILL");
  await run.ended;
  const captures = listFolder(join(run.profile, "captures")).map((name) => join(run.profile, "captures", name));
  await eventually(() => checkLiveness(captures).map(({ state }) => state)).not.toContain("running");
  if (existsSync(join(run.profile, "manifest.json"))) {
    expect((await expectTrueToBooks(run)).warnings).not.toEqual([]);
  } else {
    expect(run.seen.stdout).toBe("");
    expect(tidemark(["run", "--raw", "-o", run.profile, "true"])).toMatchObject({ status: 0, stderr: "" });
  }
});

test.runIf(needs("strace"))("tidemark run is killed just as the program starts", async () => {
  const profile = join(scratch(), "test.tidemark");
  // The supervisor first looks at its descriptors once the program runs.
  const atThatCall = ["-P", "/proc/self/fd", "-e", "inject=openat:signal=KILL", "-o", "/dev/null"];
  expect(execute(["strace", ...atThatCall, TIDEMARK, "run", "--raw", "-o", profile, "true"]).signal).toBe("SIGKILL");
  expect(await sql(profile, "SELECT code FROM warnings")).toContainEqual({ code: "supervisor-killed" });
});

test.each(["SIGINT", "SIGTERM"] as const)(
  "%s to the whole job ends the program, and gives a report",
  async (signal) => {
    const run = startSteady(2, []);
    await eventually(() => readFileSync(run.books).readUInt32LE(8)).toBeGreaterThan(0);
    process.kill(-run.pid, signal);
    expect(await run.ended).toBe(signal);
    expect(run.seen.stderr).toMatch(new RegExp(`${signal}.*held at the peak.*steady\\.c:`, "s"));
    await expectTrueToBooks(run);
  },
);

describe("the reader is killed as it finishes a profile", () => {
  const sums = Object.keys(TABLES).map((name) => `SELECT '${name}', count(*), sum(hash(t))::TEXT FROM ${name} t`);
  const contentsOf = (profile: string) => sql(profile, `FROM (${sums.join(" UNION ALL ")}) ORDER BY 1`);
  let raw: string;
  let whole: { contents: unknown; ms: number; changes: number };

  /** `onChange` hears of each entry that the reader makes in the profile's folder. The first is the journal. */
  async function finishCopy(onChange: (count: number, kill: () => void) => void) {
    const profile = join(scratch(), "copy.tidemark");
    cpSync(raw, profile, { recursive: true });
    let changes = 0;
    const watcher = watch(profile, () => onChange(++changes, () => reader.child.kill("SIGKILL")));
    const reader = start([TIDEMARK, "finish", profile]);
    await reader.ended;
    watcher.close();
    return { profile, changes };
  }

  async function finishUndisturbed() {
    const run = startSteady(2);
    await eventually(() => readFileSync(run.books).readUInt32LE(8)).toBeGreaterThan(1000);
    process.kill(await run.program(), "SIGKILL");
    await run.ended;
    raw = run.profile;
    let began = 0;
    const { profile, changes } = await finishCopy(() => (began ||= performance.now()));
    return { ms: performance.now() - began, changes, contents: await contentsOf(profile) };
  }

  test.each(moments(3))("$index", async ({ index, share }) => {
    whole ??= await finishUndisturbed();
    // Moving the tables into place takes an instant, which a kill by the clock would seldom hit.
    const { profile } = await finishCopy((count, kill) => {
      if (index % 2 === 0 && count === 1) setTimeout(kill, share * whole.ms);
      if (index % 2 === 1 && count === Math.ceil(share * whole.changes)) kill();
    });
    expect(await contentsOf(profile)).toEqual(whole.contents);
    expect([`journal/${readManifest(profile).id}`, "captures"].map((name) => readdirSync(join(profile, name)))).toEqual(
      [["1"], []],
    );
  });
});
