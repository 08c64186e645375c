// A program that gives up rights or memory runs as it would alone. It is recorded whole, or the profile says why not.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { callers, summary, warningCodes } from "../collectors/heap/support.ts";
import { compile, execute, record, scratch, TIDEMARK } from "../support/index.ts";

const isRoot = process.getuid!() === 0;
if (!isRoot) console.warn("Skipping the tests of a change of user or root folder, since they need root");
const mayRun = (steps: string) => isRoot || !/set.?uid|chroot/.test(steps);

let confined: string;
beforeAll(() => {
  confined = compile("tests/faults/confined.c", ["-O1", "-fno-builtin", "-ldl"]);
});

function recordSteps(steps: string, flags: string[] = []) {
  const run = record([confined, ...steps.split(" ")], { flags });
  expect(run).toMatchObject({ status: 0, stdout: "done\n", stderr: "" });
  return run.profile;
}

test.each(
  [
    "descriptors work",
    "no-files work",
    "no-open work",
    "no-open thread",
    "allow-list work",
    "by-lookup work",
    "probes work",
    "setuid work",
    "seteuid work",
    "chroot work",
    "fork setuid work",
    "fork chroot no-files setuid allow-list work",
    "no-reboot fork work",
    "fork no-files work",
    "fork descriptors work",
  ].filter(mayRun),
)("after %s, every block is recorded", async (steps) => {
  const profile = recordSteps(steps);
  const sizes = readdirSync(join(profile, "captures")).map((name) => statSync(join(profile, "captures", name)).size);
  expect(Math.max(...sizes)).toBeLessThan(16 << 20);
  expect((await callers(profile)).leaf.count).toBe(5000);
  expect(await warningCodes(profile)).toEqual([]);
});

test.each(
  [
    ["strict", "recording-stopped"],
    ["no-clock work", "recording-stopped"],
    ["least work", "recording-stopped"],
    ["no-open fork work", "unrecorded-child"],
    ["descriptors fork work", "unrecorded-child"],
    ["setuid fork work", "unrecorded-child"],
    ["setuid exec", "unrecorded-child"],
    ["setuid system", "unrecorded-child"],
    ["no-truncate exec", "sandboxed-child"],
    ["vfork-exec work", "sandboxed-child"],
    ["refused exec", "sandboxed-child"],
    ["no-truncate system", "sandboxed-child"],
  ].filter(([steps]) => mayRun(steps)),
)("after %s, the program runs on and the profile warns of %s", async (steps, code) => {
  expect(await warningCodes(recordSteps(steps))).toEqual([code]);
});

test("threads that may not sleep still wait for each other", async () => {
  expect((await callers(recordSteps("no-sleep threads"))).leaf.count).toBe(8 * 5000);
});

test("a filter that allows what the collector needs lets children be recorded", async () => {
  const { processes, warnings } = await summary(recordSteps("no-reboot exec"));
  expect([processes.some(({ command }) => command === "ls /"), warnings]).toEqual([true, []]);
});

test("a confined program's capture is copied from --scratch without its hole", async () => {
  const profile = recordSteps("no-open work", ["--scratch", scratch()]);
  const sizes = readdirSync(join(profile, "captures")).map((name) => statSync(join(profile, "captures", name)).size);
  expect(Math.max(...sizes)).toBeLessThan(16 << 20);
  expect((await callers(profile)).leaf.count).toBe(5000);
});

test.runIf(process.arch === "x64")("NUMA tracing makes no call that a filter forbids", () => {
  recordSteps("no-open thread", ["--trace", "numa"]);
  recordSteps("no-handlers threads", ["--trace", "numa"]);
});

describe("under ulimit -v", () => {
  // 3 million blocks take 92 MiB, the last request 100 MiB, and the collector's table of them over 50 MiB.
  const LIMIT = "ulimit -S -v 215000";
  let crowded: string;
  beforeAll(() => {
    crowded = compile("tests/faults/crowded.c", ["-fno-builtin"]);
  });
  function recordCrowded(...words: string[]) {
    const profile = join(scratch(), "p");
    const limited = (command: string[]) =>
      execute(["sh", "-c", `${LIMIT}; exec "$@"`, "sh", ...command], { env: { MALLOC_ARENA_MAX: "1" } }).status;
    const native = limited([crowded, ...words]);
    expect(limited([TIDEMARK, "run", "--raw", "-o", profile, crowded, ...words])).toBe(native);
    return { status: native, profile };
  }

  test.each([
    ["0", "6000000", "nothing"],
    ["3", "6000000", "nothing"],
    ["3", "3000000", "malloc"],
    ["0", "3000000", "realloc"],
    ["0", "3000000", "mmap"],
    ["0", "3000000", "sbrk"],
    ["0", "3000000", "thread"],
  ])("a program that fits still does: %s threads, %s blocks, then %s", async (...words) => {
    const { status, profile } = recordCrowded(...words);
    const { findings, warnings } = await summary(profile);
    expect([status, findings.filter(({ rule }) => rule === "out-of-memory")]).toEqual([0, []]);
    expect(warnings).toMatchObject([{ code: "recording-stopped", message: expect.stringContaining("gave way") }]);
  });

  test("a forked child gets the room of its parent's tables, and is recorded", async () => {
    const { status, profile } = recordCrowded("0", "3000000", "fork");
    expect([status, await warningCodes(profile)]).toEqual([0, []]);
    expect((await callers(profile)).main.maxSize).toBe(100 << 20);
  });

  test("recording goes on after a request that could never fit", async () => {
    const { profile } = recordCrowded("0", "1000000", "too-much");
    expect([(await callers(profile)).keep_blocks.count, await warningCodes(profile)]).toEqual([1_000_001, []]);
  });

  test("a program that runs out by itself is still told so, with its line", async () => {
    const { status, profile } = recordCrowded("0", "0", "forever");
    expect(status).toBe(1);
    expect((await summary(profile)).findings[0]).toMatchObject({ rule: "out-of-memory", function: "keep_blocks" });
  });
});
