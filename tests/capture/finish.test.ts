import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  chmodSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  utimesSync,
  watch,
  writeFileSync,
} from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { readManifest } from "../../src/profile/manifest.ts";
import { column, summary, top } from "../analysis/ask.ts";
import { capturesIn as captures, echoProgram, moveToAnotherHost } from "../clusters/support.ts";
import { copyOf } from "../profile/copies.ts";
import { journalOf } from "../profile/stored.ts";
import { output, record, scratch, TIDEMARK } from "../support/index.ts";

let program: string;
let recorded: string;

beforeAll(() => {
  program = echoProgram();
  recorded = record([program], { input: "\n\n\n" }).profile;
});

const bytesOfMain = async (profile: string) => column(await top(profile), "bytes").main;

function fingerprint(folder: string) {
  const digest = (path: string) =>
    statSync(path).isFile() && createHash("sha1").update(readFileSync(path)).digest("hex");
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => [name, digest(join(folder, name))]);
}

test("a job that ended on another host is finished here, even if it was killed", async () => {
  const { profile } = record(["sh", "-c", "kill -KILL $$"]);
  moveToAnotherHost(profile);
  expect((await summary(profile)).processes).toMatchObject([{ ending: "signal", exit: 137 }]);
  expect(captures(profile)).toEqual([]);
});

test("the first reader turns captures into tables, and later ones change nothing", async () => {
  const profile = copyOf(recorded);
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(captures(profile)).toEqual([]);
  const finished = fingerprint(profile);
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(fingerprint(profile)).toEqual(finished);
});

test.runIf(availableParallelism() > 1)("large captures are finished on several threads, to the same rows", () => {
  const whole = record(["sh", "-c", `echo | ${program}; echo ab | ${program}`]).profile;
  const damaged = `captures/damaged.${readManifest(whole).id}.capture`;
  writeFileSync(join(whole, damaged), "not a capture");
  const shared = copyOf(whole);
  for (const profile of [whole, shared]) utimesSync(join(profile, damaged), 0, 0);
  // Unused space at the end of a capture is zero.
  for (const path of captures(shared)
    .filter((each) => !each.endsWith(damaged))
    .slice(0, 2))
    truncateSync(path, 50 << 20);
  const tables = ["processes", "sites", "site_history", "stacks", "frames", "sizes", "runs", "endings", "warnings"];
  const sql = tables.map((table) => `SELECT count(*), bit_xor(hash(t)) FROM ${table} t`).join(" UNION ALL ");
  expect(output([TIDEMARK, "query", shared, sql])).toBe(output([TIDEMARK, "query", whole, sql]));
  expect([journalOf(shared).entries.length, captures(shared)]).toEqual([3, []]);
});

test("a finished profile that --force replaces leaves nothing behind", async () => {
  const profile = copyOf(recorded);
  expect(await bytesOfMain(profile)).toBe(3000);
  output([TIDEMARK, "run", "--raw", "--force", "-o", profile, "--", program], { input: "\n" });
  expect(await bytesOfMain(profile)).toBe(1000);
});

test("readers that start together count each capture once", async () => {
  const profile = copyOf(recorded);
  const readers = [1, 2, 3].map(() => once(spawn(TIDEMARK, ["report", profile], { stdio: "ignore" }), "exit"));
  expect((await Promise.all(readers)).map(([status]) => status)).toEqual([0, 0, 0]);
  expect(await bytesOfMain(profile)).toBe(3000);
});

test.each(["journal", "processes", "stacks"])("a reader that is killed as it makes %s/ loses nothing", async (name) => {
  const profile = copyOf(recorded);
  const reader = spawn(TIDEMARK, ["report", profile], { stdio: "ignore" });
  const watcher = watch(profile, (_, made) => made === name && reader.kill("SIGKILL"));
  await once(reader, "exit");
  watcher.close();
  expect(await bytesOfMain(profile)).toBe(3000);
  expect([readdirSync(join(profile, "journal")), journalOf(profile).length]).toEqual([[readManifest(profile).id], 1]);
});

test("a folder that cannot be written is read and left unchanged", () => {
  const profile = copyOf(recorded);
  const before = fingerprint(profile);
  // Root obeys permissions once it gives up the right to override them.
  const obedient = process.getuid!() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];
  chmodSync(profile, 0o555);
  const rows = JSON.parse(output([...obedient, TIDEMARK, "top", profile, "--json"]));
  chmodSync(profile, 0o755);
  expect(column(rows, "bytes").main).toBe(3000);
  expect(fingerprint(profile)).toEqual(before);
});

test("a running program is read any number of times, here or from another host, and finished later", async () => {
  const profile = join(scratch(), "live.tidemark");
  const run = spawn(TIDEMARK, ["run", "--raw", "-o", profile, "--", program], { stdio: ["pipe", "pipe", "inherit"] });
  let remote: string;
  try {
    for (const bytes of [1000, 2000]) {
      run.stdin.write("\n");
      await once(run.stdout, "data");
      expect(await bytesOfMain(profile)).toBe(bytes);
    }
    expect((await summary(profile)).processes).toMatchObject([{ ending: "running", exit: null }]);
    expect(
      readdirSync(profile)
        .filter((name) => !name.startsWith("."))
        .sort(),
    ).toEqual(["captures", "manifest.json"]);
    remote = copyOf(profile);
  } finally {
    run.stdin.end("\n");
    await once(run, "exit");
  }
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(captures(profile)).toEqual([]);

  moveToAnotherHost(remote);
  const before = fingerprint(remote);
  expect(await bytesOfMain(remote)).toBe(2000);
  expect(fingerprint(remote)).toEqual(before);
});
