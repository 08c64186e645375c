import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { parseMoment } from "../../src/analysis/window.ts";
import { column, summary, top } from "./ask.ts";
import { SECOND, STEP, scenario } from "./scenario.ts";

const MAIN = "main /u/a.c:1";
let folder: string;

beforeAll(async () => {
  const blocks = [
    { stack: `table /u/a.c:10 < ${MAIN}`, size: 100, from: 0.1 },
    { stack: `walk /u/a.c:20 < walk /u/a.c:21 < walk /u/a.c:21 < ${MAIN}`, size: 10, count: 4, from: 0.2, to: 0.3 },
    { stack: `walk /u/a.c:20 < ${MAIN}`, size: 30, from: 0.7, to: 0.9, phase: "output" },
    { stack: `spike /u/a.c:30 < ${MAIN}`, size: 1000, from: 0.5, to: 0.6 },
  ];
  folder = await scenario([{ blocks }], { resizes: [{ process_id: 1, site: 1, grow_count: 3, grown_bytes: 12 }] });
});

test("a line has every metric", async () => {
  const rows = await top(folder);
  expect(column(rows, "atPeakBytes")).toEqual({ spike: 1000, table: 100, walk: 0 });
  expect(rows[1]).toMatchObject({
    file: "/u/a.c",
    line: 10,
    leakedBytes: 100,
    peakShare: 100 / 1100,
    ownPeakExact: true,
  });
  expect(rows[2]).toMatchObject({
    ...{ count: 5, bytes: 70, freedCount: 5, freedBytes: 70, minSize: 10, meanSize: 14, maxSize: 30 },
    ...{ minLifetimeNs: 0.1 * SECOND, meanLifetimeNs: 0.12 * SECOND, maxLifetimeNs: 0.2 * SECOND, meanJumpBytes: 4 },
    ...{ ownPeakBytes: 70, ownPeakExact: false, recyclingRatio: 1 },
  });
});

test("inclusive figures count a recursion once", async () => {
  expect(column(await top(folder, { by: "function", inclusive: true }), "bytes")).toEqual({
    main: 1170,
    spike: 1000,
    table: 100,
    walk: 70,
  });
  expect(column(await top(folder, { inclusive: true }), "bytes", "line")).toMatchObject({ 20: 70, 21: 40 });
});

test("stacks, modules and ranges are rows too", async () => {
  const stacks = await top(folder, { by: "stack", sort: "count", limit: 1 });
  expect(stacks.map(({ stack }) => stack.map(({ line }: { line: number }) => line))).toEqual([[20, 21, 21, 1]]);
  expect(column(await top(folder, { by: "module" }), "bytes", "module")).toEqual({ "/home/u/app": 1170 });
  expect(column(await top(folder, { by: "range" }), "bytes", "range")).toEqual({ null: 1140, output: 30 });
});

test("a moment and an interval are answered, with their resolution", async () => {
  const at = await top(folder, { at: parseMoment("250 ms") });
  expect(column(at, "liveBytes")).toEqual({ table: 100, walk: 40 });
  expect(at[0]).toMatchObject({ toNs: 0.25 * SECOND, resolutionNs: STEP });
  expect(column(await top(folder, { at: "peak" }), "liveBytes")).toEqual({ spike: 1000, table: 100, walk: 0 });
  const interval = await top(folder, { from: parseMoment("55%"), to: parseMoment("0.8") });
  expect(column(interval, "netBytes")).toEqual({ walk: 30, spike: -1000, table: 0 });
  await expect(top(folder, { from: 2 * SECOND })).rejects.toThrow("after the end of the run");
});

test("steps of time keep a spike, and sum to the run", async () => {
  const rows = await top(folder, { by: "time", limit: 4 });
  expect(rows.map(({ liveBytes }) => liveBytes)).toEqual([140, 1100, 1100, 130]);
  expect(rows.map(({ liveCount }) => liveCount)).toEqual([5, 2, 2, 1]);
  expect(rows.map(({ bytesPerSecond }) => bytesPerSecond)).toEqual([560, 4000, 120, 0]);
});

test("the largest process or GPU defines the peak, and a host's total is of one moment", async () => {
  const gpu = (device: number, size: number) => ({ stack: `gpu${device} /u/k.cu:1`, size, space: "device", device });
  const job = await scenario([
    { rank: 0, blocks: [{ stack: "a /u/a.c:1", size: 50, from: 0.1, to: 0.3 }, gpu(0, 7), gpu(1, 9)] },
    { rank: 1, blocks: [{ stack: "b /u/a.c:2", size: 40, from: 0.2, to: 0.4 }] },
    { rank: 2, executable: "/u/tool", blocks: [{ stack: "c /u/a.c:3", size: 60, from: 0.6 }] },
    { rank: 3, host: "node2", blocks: [{ stack: "b /u/a.c:2", size: 5, from: 0.2, to: 0.4 }] },
  ]);
  const { spaces, devices, hosts } = await summary(job);
  expect(spaces).toMatchObject({ heap: { peakBytes: 60, bytes: 155 }, device: { peakBytes: 9, bytes: 16 } });
  expect(devices.map(({ index, spaces }) => [index, spaces.device?.peakBytes])).toEqual([
    [0, 7],
    [1, 9],
  ]);
  expect(hosts.map(({ simultaneousBytes }) => simultaneousBytes)).toEqual([{ heap: 90, device: 16 }, { heap: 5 }]);
  expect(column(await top(job), "atPeakBytes")).toEqual({ a: 0, b: 0, c: 60 });
  expect(column(await top(job, { by: "process" }), "peakBytes", "rank")).toEqual({ 0: 50, 1: 40, 2: 60, 3: 5 });
  expect(column(await top(job, { by: "device", space: "device" }), "peakBytes", "device")).toEqual({ 0: 7, 1: 9 });
  expect(column(await top(job, { rank: 1 }), "atPeakBytes")).toEqual({ b: 40 });
  expect(column(await top(job, { pid: 100 }), "atPeakBytes")).toEqual({ a: 50 });
  expect(column(await top(job, { exe: "app" }), "atPeakBytes")).toEqual({ a: 50, b: 0 });
  expect(column(await top(job, { device: 0 }), "atPeakBytes")).toEqual({ gpu0: 7 });
  await expect(top(job, { rank: 9 })).rejects.toThrow("no process matches");
  await expect(top(job, { device: 4 })).rejects.toThrow("nothing was allocated on device 4");
});

test("however sites are grouped, their rows sum to the peak and to the totals", async () => {
  const frame = fc.constantFrom("a /u/a.c:1", "a /u/a.c:2", "b /u/b.c:1 + c /u/b.c:5", "d", "strdup @/lib/libc.so.6");
  const blocks = fc
    .tuple(
      fc.array(frame, { minLength: 1, maxLength: 4 }),
      fc.nat(99),
      fc.nat(8),
      fc.option(fc.integer({ min: 1, max: 9 })),
    )
    .map(([frames, size, from, life]) => ({
      stack: frames.join(" < "),
      size,
      from: from / 20,
      to: life ? (from + life) / 20 : undefined,
    }));
  const programs = fc.array(fc.record({ blocks: fc.array(blocks, { minLength: 1 }) }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(programs, async (programs) => {
    const profile = await scenario(programs);
    const { peakBytes, bytes } = (await summary(profile)).spaces.heap!;
    for (const by of ["function", "stack", "process"] as const) {
      const rows = await top(profile, { by });
      const sum = (metric: string) => rows.reduce((total, row) => total + row[metric], 0);
      expect([sum("atPeakBytes"), sum("bytes")]).toEqual([peakBytes, bytes]);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 4 });
});

test("the gap between requested and resident memory is split into parts that sum", async () => {
  const sample = { host: "node1", pid: 100, time_ns: 0.5 * SECOND, file_bytes: 300 };
  const residentOf = async (resident_bytes: number) => {
    const more = { resident: [{ ...sample, resident_bytes }], threads: [{ process_id: 1, stack_bytes: 50 }] };
    return (await summary(await scenario([{ blocks: [{ stack: MAIN, size: 100, count: 10 }] }], more))).resident;
  };
  expect(await residentOf(2000)).toMatchObject({
    ...{ requestedBytes: 1000, untouchedBytes: 0 },
    parts: { fileBytes: 300, paddingBytes: 160, stackBytes: 50, unexplainedBytes: 490 },
  });
  expect(await residentOf(400)).toMatchObject({ untouchedBytes: 900, parts: { paddingBytes: 0, unexplainedBytes: 0 } });
});
