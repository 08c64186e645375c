import { readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { isGap } from "../../../src/analysis/compare/gaps.ts";
import { execute, needs, record, scratch, TIDEMARK, tidemark } from "../../support/index.ts";
import { type Program, scenario } from "../scenario.ts";

const HEAP = ["--max", "heap.peakBytes=1G"];

function warned(code?: string, process: Partial<Program> = {}, size = 100) {
  const warnings = code ? [{ code, message: "/bin/tool was missed" }] : [];
  return scenario([{ blocks: [{ stack: "main a.c:1", size }], ...process }], { warnings });
}

/** The exit status, and the codes of the first budget's gaps. */
function check(...words: string[]) {
  const { status, stdout } = tidemark(["check", ...words, "--json"]);
  return [status, ...new Set(JSON.parse(stdout).results[0].gaps.map(({ code }: { code: string }) => code))];
}

let whole: string;
let gapped: string;
beforeAll(async () => {
  [whole, gapped] = [await warned(), await warned("never-heard-of")];
});

test.each([
  ["lost-events", "heap.count", true],
  ["unrecorded-child", "device.peakBytes", true],
  ["cuda-of-the-future", "heap.count", true],
  ["cuda-dropped", "heap.peakBytes", false],
  ["cuda-dropped", "transfers.h2d.bytes", true],
  ["cuda-untraced", "resident.peakBytes", false],
  ["own-allocator", "heap.bytes", true],
  ["own-allocator", "resident.peakBytes", false],
  ["unresolved-frames", "heap.leakedBytes", false],
  ["import-tensors-only", "pool.peakBytes", false],
  ["import-tensors-only", "pool.leakedBytes", true],
  ["different-ranks", "heap.peakBytes", false],
  ["different-ranks", "heap.count", true],
])("%s as a gap in %s: %s", (code, figure, expected) => {
  expect(isGap({ code, message: "", processCount: 1 }, figure)).toBe(expected);
});

test("a warning that nobody declared is a gap, until it is accepted", () => {
  expect(tidemark(["check", gapped, ...HEAP])).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/^GAP {3}heap.peakBytes/),
    stderr: expect.stringContaining("add --accept never-heard-of"),
  });
  expect(check(gapped, ...HEAP, "--accept", "never-heard-of:/bin/tool")).toEqual([0]);
  expect(check(gapped, ...HEAP, "--accept", "never-heard-of:solver")).toEqual([2, "never-heard-of"]);
  expect(check(gapped, "--max", "heap.peakBytes=99")).toEqual([1, "never-heard-of"]);
});

test("a count of findings does not pass for a program that was not judged", async () => {
  const installed = await scenario([{ blocks: [{ stack: "publish @/usr/sbin/broker", size: 100 }] }]);
  const none = ["--max", "findings.count=0"];
  expect(check(installed, ...none)).toEqual([2, "installed-code"]);
  expect(check(installed, ...none, "--user-code", "broker")).toEqual([0]);
  expect(check(installed, ...HEAP)).toEqual([0]);
  expect(check(whole, ...none)).toEqual([0]);
});

test("the gap names the installed code that did the work, and no reserved mapping", async () => {
  const gapOf = async (blocks: Program["blocks"]) =>
    JSON.parse(tidemark(["check", await scenario([{ blocks }]), "--max", "findings.count=0", "--json"]).stdout)
      .results[0].gaps[0].message;
  const octave = [
    { stack: "blas_memory @/usr/lib/libopenblas.so.0", size: 2 ** 27, space: "mmap" },
    { stack: "resize @/usr/lib/liboctave.so.9", size: 2 ** 20 },
    { stack: "eval @/usr/lib/liboctinterp.so.10", size: 8, count: 100 },
  ];
  expect(await gapOf(octave)).toMatch(/: --user-code liboctave.so.9 --user-code liboctinterp.so.10$/);
  const sphinx = [{ stack: "read /usr/lib/python3/dist-packages/sphinx/io.py:3", size: 100 }];
  expect(await gapOf(sphinx)).toMatch(/: --user-code sphinx$/);
});

test("growth over a baseline with a gap is not judged", async () => {
  expect(check(whole, "--baseline", gapped)).toEqual([2, "never-heard-of"]);
  expect(check(await warned(undefined, {}, 900), "--baseline", gapped)).toEqual([2, "never-heard-of"]);
  expect(check(whole, "--baseline", gapped, "--accept", "never-heard-of")).toEqual([0]);
});

test("the usual budgets do not pass over a space that only the baseline has", async () => {
  const blocks = [{ stack: "main a.c:1", size: 100, space: "device", device: 0 }];
  expect(
    check(whole, "--baseline", await warned(undefined, { blocks: [...blocks, { stack: "main a.c:1", size: 100 }] })),
  ).toEqual([2, "not-comparable"]);
});

test("a running program passes only where it can be seen to run", async () => {
  const running = { ending: "running", exit_code: null };
  expect(check(await warned(undefined, { ...running, host: hostname() }), ...HEAP)).toEqual([0]);
  expect(check(await warned(undefined, running), ...HEAP)).toEqual([2, "running-elsewhere"]);
});

test.each([
  ["kill -KILL $$", [2, "killed"]],
  ["ulimit -c 0; kill -SEGV $$", [2, "killed"]],
  ["kill -TERM $$", [2, "interrupted"]],
  ["exit 3", [2, "failed"]],
  ["sh -c 'kill -KILL $$'; true", [2, "child-killed"]],
  ["yes | head -1; false; true", [0]],
])("after `%s`, check gives %j", (script, expected) => {
  expect(check(record(["sh", "-c", script]).profile, ...HEAP)).toEqual(expected);
});

test("a kill cannot be accepted", () => {
  const { status, stderr } = tidemark(["check", whole, ...HEAP, "--accept", "killed"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("killed cannot be accepted")]);
});

test.runIf(needs("python3"))("Python passes, though its pool terminates a worker and ctypes starts ldconfig", () => {
  const script = `import ctypes.util, multiprocessing, time
ctypes.util.find_library("m")
with multiprocessing.Pool(1) as pool:
    pool.apply(abs, [1])
    pool.apply_async(time.sleep, [60])
    time.sleep(0.2)`;
  expect(check(record(["python3", "-c", script]).profile, ...HEAP)).toEqual([0]);
});

test("whatever makes check exit with 2, an earlier pass does not stay in the JUnit file", () => {
  const path = join(scratch(), "results.xml");
  const junit = ["--junit", path];
  expect(tidemark(["check", whole, ...HEAP, ...junit]).status).toBe(0);
  const passing = readFileSync(path, "utf8");
  expect(passing).toContain('failures="0" errors="0"');
  for (const [says, ...command] of [
    ["was missed", TIDEMARK, "check", gapped, ...HEAP, ...junit],
    ["does not exist", TIDEMARK, "check", `${whole}.gone`, ...HEAP, ...junit],
    ["could not run", TIDEMARK, "check", whole, "--rank", "x", `--junit=${path}`],
    ["could not run", TIDEMARK, "check", "--mx", ...junit],
    ["could not run", "sh", "-c", '"$@" >/dev/full', "sh", TIDEMARK, "check", whole, ...HEAP, ...junit],
  ]) {
    writeFileSync(path, passing);
    expect(execute(command).status).toBe(2);
    expect(readFileSync(path, "utf8")).toMatch(new RegExp(`errors="1".*<error .*${says}`, "s"));
  }
  writeFileSync(path, "heap.count = 1");
  expect(tidemark(["check", ...junit]).status).toBe(2);
  expect(readFileSync(path, "utf8")).toBe("heap.count = 1");
});

test("no findings come with what was not seen", () => {
  expect(tidemark(["report", whole]).stdout).toMatch(/^No findings\. Leaks were not judged/m);
  expect(tidemark(["report", gapped]).stdout).toMatch(/^No findings in what was seen; .*never-heard-of/m);
});
