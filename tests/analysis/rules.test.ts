/** Findings in situations that cannot be staged with a real program on every machine. */
import { expect, test } from "vitest";
import { KiB } from "../../src/analysis/units.ts";
import { found, summary } from "./ask.ts";
import { type Blocks, MiB, SECOND, scenario } from "./scenario.ts";

const lost = { stack: "lose /u/a.c:3 < main /u/a.c:9", size: MiB, count: 100, lost: true };
const unfreed = { ...lost, space: "device", device: 0, lost: undefined };

test("on a GPU, only a process that exited, and was recorded to the end, can leak", async () => {
  const findings = async (process: object, more = {}) =>
    found(await scenario([{ ...process, blocks: [unfreed] }], more));
  expect(await findings({})).toEqual(["leak lose"]);
  for (const ending of ["running", "exec", "unknown"]) expect(await findings({ ending })).toEqual([]);
  expect(await findings({}, { endings: [{ host: "node1", pid: 100, time_ns: SECOND, signal: 15 }] })).toEqual([]);
  expect(await findings({}, { warnings: [{ process_id: 1, code: "recording-stopped" }] })).toEqual([]);
});

test("on the host a leak is what a scan found lost, but for what main kept until it returned", async () => {
  const findings = async (blocks: object) => found(await scenario([{ blocks: [{ ...lost, ...blocks }] }]));
  for (const blocks of [
    { lost: false },
    { lost: undefined },
    { size: 999, count: 1 },
    { stack: "main /u/a.c:9", count: 1 },
  ])
    expect(await findings(blocks)).toEqual([]);
  for (const blocks of [{ count: 1 }, { size: 50 }]) expect(await findings(blocks)).toEqual(["leak lose"]);
});

test("a program that gives up leaks on a GPU only what it had piled up", async () => {
  const blocks = [unfreed, { ...unfreed, count: 1, stack: "field /u/a.c:1 < main /u/a.c:8", size: 64 * MiB }];
  const findings = async (exit_code: number) => found(await scenario([{ blocks, exit_code, called_exit: true }]));
  expect(await findings(0)).toEqual(["leak lose", "leak field"]);
  expect(await findings(1)).toEqual(["leak lose"]);
});

test("a leak in many ranks is one finding, with the figures of the worst", async () => {
  const { findings } = await summary(await scenario([{ blocks: [lost] }, { blocks: [{ ...lost, count: 200 }] }]));
  expect(findings).toMatchObject([{ rule: "leak", space: "heap", file: "/u/a.c", line: 3, savingBytes: 200 * MiB }]);
  expect(findings[0]!.evidence).toContain("1 other process");
});

test("GPU blocks leak, and what runtimes keep for themselves does not", async () => {
  const driver = "cuMemAlloc @/usr/lib/libcuda.so.1";
  const blocks = [
    { stack: `${driver} < cudaMalloc < upload /u/k.cu:3`, size: MiB, space: "device", device: 0 },
    { stack: `${driver} < cudaMalloc < huge /u/k.cu:4`, size: 9999 * MiB, to: 0.2, space: "device", device: 0 },
    {
      stack: `${driver} < cublasCreate @/usr/local/cuda/lib64/libcublas.so < open /u/k.cu:5`,
      size: 32 * MiB,
      space: "device",
      device: 0,
    },
    { ...lost, stack: `${driver} < cudaMalloc < upload /u/k.cu:3` },
    { ...lost, stack: "gomp_malloc @/usr/lib/libgomp.so.1 < solve /u/a.c:4" },
    { ...lost, stack: "opal_get @/usr/lib/libopen-pal.so < MPI_Init @/usr/lib/libmpi.so < main /u/a.c:2" },
    { ...lost, lost: false, stack: "PyList_New @/usr/bin/python3.11 < <module> /u/a.py:1" },
  ];
  expect(await found(await scenario([{ blocks }]))).toEqual(["leak upload"]);
});

test("growth is a steady rise to the end of the work: not loading, one jump, or a sawtooth", async () => {
  const spread = (name: string, from: number, to: number, life?: number): Blocks[] =>
    Array.from({ length: 40 }, (_, index) => {
      const time = from + ((to - from) * index) / 40;
      return { stack: `${name} /u/a.c:1`, size: MiB, from: time, to: life ? time + life : 0.99 };
    });
  const blocks = [
    ...spread("cache", 0.1, 0.9),
    ...spread("load", 0.01, 0.3),
    ...spread("window", 0.1, 0.9, 0.08),
    ...spread("jump", 0.85, 0.86),
    { stack: "jump /u/a.c:1", size: 1, to: 0.99 },
  ];
  expect(await found(await scenario([{ blocks }]))).toEqual(["growth cache"]);
  expect(await found(await scenario([{ blocks: spread("loadThenCompute", 0.01, 0.55) }]))).toEqual([]);
});

test("growth shows beneath the temporaries of its own line, which are no part of the saving", async () => {
  const stack = "plot /u/a.c:1";
  const kept = Array.from({ length: 40 }, (_, index) => ({ stack, size: MiB, from: 0.1 + index / 50, to: 0.99 }));
  const brief = [0.29, 0.49, 0.69, 0.89].map((from) => ({ stack, size: 15 * MiB, from, to: from + 0.02 }));
  const { findings } = await summary(await scenario([{ blocks: [...kept, ...brief] }]));
  expect(findings).toMatchObject([{ rule: "growth", function: "plot" }]);
  expect(findings[0]!.savingBytes! / MiB).toSatisfy((saved: number) => saved >= 35 && saved <= 40);
  expect(await found(await scenario([{ blocks: brief }]))).toEqual([]);
});

test("growth is not one long call, an import, nor the small last phase of a program", async () => {
  const rise = (from: number, stack: (index: number) => string): Blocks[] =>
    Array.from({ length: 20 }, (_, index) => ({
      stack: stack(index),
      size: MiB,
      from: from + (index * (0.95 - from)) / 20,
      to: 0.99,
    }));
  const findings = async (blocks: Blocks[]) => found(await scenario([{ blocks }]));
  const pandas = (step: number) => `step${step} /usr/lib/python3/dist-packages/pandas/merge.py:1 < join /u/a.py:3`;
  expect(await findings(rise(0.1, () => pandas(0)))).toEqual(["growth join"]);
  expect(await findings(rise(0.1, pandas))).toEqual([]);
  expect(
    await findings(rise(0.1, () => "<module> /usr/lib/python3/dist-packages/numpy/a.py:1 < <module> /u/a.py:1")),
  ).toEqual([]);
  const input = { stack: "load /u/a.c:1", size: 100 * MiB, from: 0.01, to: 0.99 };
  expect(await findings([input, ...rise(0.1, () => "index /u/a.c:2")])).toEqual(["growth index"]);
  expect(await findings([input, ...rise(0.6, () => "index /u/a.c:2")])).toEqual([]);
});

test("a table that is built and then used is not growth, but what a busy loop leaves behind is", async () => {
  const each = (blocks: (from: number) => Blocks): Blocks[] =>
    Array.from({ length: 35 }, (_, index) => blocks(0.02 + index / 50));
  const kept = (to: number) => each((from) => ({ stack: "fill /u/a.c:1", size: MiB, from, to }));
  const requests = each((from) => ({ stack: "parse /u/a.c:2", size: 5 * MiB, from, to: from + 0.01 }));
  const growing = async (blocks: Blocks[], process = {}) =>
    (await found(await scenario([{ blocks, ...process }]))).filter((text) => text.startsWith("growth"));
  expect(await growing(kept(0.95))).toEqual([]);
  expect(await growing(kept(0.72))).toEqual(["growth fill"]);
  expect(await growing([...kept(0.95), ...requests])).toEqual(["growth fill"]);
  expect(await growing(kept(0.95), { ending: "signal", signal: 15 })).toEqual(["growth fill"]);
});

test("growth comes back to its stacks, in whatever phase, and a compilation does not", async () => {
  const passes = (more: (index: number) => Partial<Blocks>): Blocks[] =>
    Array.from({ length: 45 }, (_, index) => ({
      ...{ stack: "jit /u/a.py:3", size: KiB, count: 200, from: 0.05 + index / 50, to: 0.99 },
      ...more(index),
    }));
  const pass = (index: number) => `pass${index} /usr/lib/python3/dist-packages/numba/core.py:1 < jit /u/a.py:3`;
  const findings = async (blocks: Blocks[]) => found(await scenario([{ blocks }]));
  expect(await findings(passes((index) => ({ stack: pass(index >> 1) })))).toEqual([]);
  expect(await findings(passes((index) => ({ stack: pass(index % 5) })))).toEqual(["growth jit"]);
  expect(await findings(passes((index) => ({ phase: `step ${index}` })))).toEqual(["growth jit"]);
});

test("where faults were not counted, the bytes of a whole function decide on recycling", async () => {
  const lines = (count: number): Blocks[] =>
    Array.from({ length: 60 * count }, (_, index) => {
      const from = Math.floor(index / count) / 64;
      return { stack: `step /u/a.c:${10 + (index % count)}`, size: MiB, from, to: from + 0.01 };
    });
  expect(await found(await scenario([{ blocks: lines(2) }]))).toEqual([]);
  const { findings } = await summary(await scenario([{ blocks: lines(5) }, { blocks: lines(6) }]));
  expect(findings).toMatchObject([{ rule: "recycling", function: "step", line: 10, processId: 2, savingNs: null }]);
  expect(findings[0]!.evidence).toMatch(/6 lines from 10 to 15, allocated 360 MiB .* 1 other process/);
});

test("a runtime with a heap of its own gives a warning", async () => {
  const codes = async (path: string) => {
    const blocks = [{ stack: `commit @${path}`, size: MiB, space: "mmap" }];
    const folder = await scenario([{ blocks }], { process_modules: [{ process_id: 1, module_id: 3 }] });
    return (await summary(folder)).warnings.map(({ code }) => code);
  };
  expect(await codes("/usr/lib/jvm/lib/server/libjvm.so")).toEqual(["managed-heap"]);
  expect(await codes("/usr/lib/libother.so")).toEqual([]);
});

test("a process that was killed together with its parent is not said to have run without scans", async () => {
  const blocks = [{ stack: "load /u/a.c:1", size: MiB }];
  const { unjudged } = await summary(await scenario([{ ending: "unknown", exit_code: null, blocks }]));
  expect(unjudged).toMatchObject([{ reason: "vanished", liveBytes: MiB }]);
});
