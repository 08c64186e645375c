import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { needs, scratch, tidemark, tidemarkJson } from "../../support/index.ts";
import {
  ask,
  exported,
  imported,
  KINETO,
  MiB,
  memory,
  onGpu,
  pickled,
  SNAPSHOT,
  saved,
  span,
  WARNINGS,
} from "../files.ts";

const importedEvents = (traceEvents: object[], more = {}) => imported(saved(JSON.stringify({ ...more, traceEvents })));
const lines = (profile: string, ...flags: string[]) =>
  tidemarkJson<Record<string, unknown>[]>(["top", profile, "--space", "pool", ...flags]).map((row) => [
    row.function,
    row.line,
    row.atPeakBytes,
  ]);

describe("a profiler trace", () => {
  test("gives totals, lines, ranges and the pool", async () => {
    const profile = await imported(saved(JSON.stringify(KINETO)));
    const report = tidemarkJson(["report", profile]);
    expect(report).toMatchObject({
      processes: [{ pid: 41, rank: 3, command: "python3", ending: "imported" }],
      devices: [{ index: 1, name: "Card 1" }],
      spaces: { pool: { peakBytes: 22 * MiB, leakedBytes: 16 * MiB, failedCount: 1 } },
      kernels: { count: 1, timeNs: 25_500 },
      transfers: { h2d: { count: 1, bytes: 3000, timeNs: 20_000 } },
      memsets: { count: 1, bytes: 64 },
    });
    expect(report.findings.map(({ rule }: { rule: string }) => rule)).toEqual(["out-of-memory"]);
    expect(lines(profile)).toContainEqual(["step", 12, 12 * MiB]);
    expect(lines(profile, "--blame", "caller").slice(0, 3)).toEqual([
      ["[allocated before the trace]", null, 10 * MiB],
      ["aten::to", null, 8 * MiB],
      ["aten::addmm", null, 4 * MiB],
    ]);
    expect(
      await ask(
        profile,
        "SELECT range, grid_x, block_x, start_ns FROM gpu_kernels",
        "SELECT source_kind, is_async FROM gpu_copies UNION ALL SELECT target_kind, is_async FROM gpu_memsets",
        "SELECT kind, start_ns FROM gpu_syncs",
        "SELECT max(high_bytes), max(reserved_bytes) FROM pool_levels",
        "SELECT bytes, used_bytes, reserved_bytes, total_bytes FROM pool_failures",
        "SELECT tid, name FROM threads",
        WARNINGS,
      ),
    ).toEqual([
      [['step "é,[1]" > forward', 4, 128, 160_000]],
      [
        ["pageable", true],
        ["device", false],
      ],
      [["device", 950_000]],
      [[22 * MiB, 40 * MiB]],
      [[900 * MiB, 16 * MiB, 40 * MiB, 1024 * MiB]],
      [[41, "main"]],
      [["import-began-late"], ["import-no-addresses"], ["import-no-lines"], ["import-tensors-only"]],
    ]);
  });

  test("may have the bare quotes and words that PyTorch lets through", async () => {
    const event = `{"ph": "X", "cat": "user_annotation", "name": "Library("a", \\"b\\")", "pid": 1, "tid": 1, "ts": 5, "dur": 1,
      "args": {"memory bandwidth (GB/s)": N/A}}`;
    expect(await ask(await imported(saved(`[${event}]`)), "SELECT name FROM nvtx_ranges")).toEqual([
      [['Library("a", "b")']],
    ]);
  });

  test("without stacks has findings at its outermost operators", async () => {
    const events = Array.from({ length: 1200 }, (_, index) => [
      span("cpu_op", "aten::to", 100 * index, 90),
      span("cpu_op", "aten::copy_", 100 * index + 1, 80),
      span("cuda_runtime", "cudaMemcpyAsync", 100 * index + 2, 70, { correlation: index + 1 }),
      onGpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 100 * index + 5, 2, { correlation: index + 1, bytes: 8 }),
    ]);
    const { findings, warnings } = tidemarkJson(["report", await importedEvents(events.flat())]);
    expect(findings).toMatchObject([{ rule: "small-copies", function: "aten::to" }]);
    expect(warnings).toContainEqual(expect.objectContaining({ code: "import-no-stacks" }));
  });

  test("may have the older categories, or times after a base, and names what it left out", async () => {
    const kernel = { ph: "X", cat: "Kernel", name: "k", pid: "0", tid: "stream 7", args: { stream: 7 } };
    const events = [
      { ...kernel, ts: 5000.125, dur: 0.75 },
      { ...kernel, ts: 3000, dur: 1 },
      { ...kernel, ts: "soon", dur: 1 },
      { ...kernel, cat: "Memcpy", name: "Memcpy DtoA (Device -> Array)", ts: 6000, dur: 1, args: { bytes: 9 } },
    ];
    const profile = await importedEvents(events, { baseTimeNanoseconds: 1_700_000_000e9 });
    const [kernels, copies, warnings] = await ask(
      profile,
      "SELECT start_ns, end_ns, stream FROM gpu_kernels ORDER BY 1",
      "SELECT direction, target_kind FROM gpu_copies",
      "SELECT message FROM warnings WHERE code = 'import-skipped'",
    );
    expect(kernels).toEqual([
      [0, 1000, 7],
      [2_000_125, 2_000_875, 7],
    ]);
    expect(copies).toEqual([["d2d", "array"]]);
    expect(warnings).toEqual([[expect.stringContaining("1 event of")]]);
    const { default: manifest } = await import(join(profile, "manifest.json"), { with: { type: "json" } });
    expect(manifest.startedAt).toBe("2023-11-14T22:13:20.003Z");
  });

  const COPIES =
    "SELECT direction, bytes, source_kind, target_kind, device, end_ns - start_ns FROM gpu_copies ORDER BY start_ns";

  test("of ROCm has the sizes and directions of its calls, and keeps work without a size", async () => {
    const work = (cat: string, name: string, at: number, args: object) =>
      onGpu(cat, name, at, 2, { device: 2, kind: "any", ...args });
    const call = (name: string, correlation: number, args: object = {}) =>
      span("cuda_runtime", name, 100 * correlation, 50, { correlation, ...args });
    const events = [
      work("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 110, { correlation: 1 }),
      work("gpu_memcpy", "CopyHostToDevice", 118, { correlation: 1 }),
      work("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 210, { correlation: 2, bytes: 4 }),
      work("gpu_memset", "Memset (Device)", 310, { correlation: 3 }),
      work("gpu_memcpy", "CopyDeviceToHost", 410, { correlation: 4 }),
      work("gpu_memcpy", "Memcpy <unknown> (? -> ?)", 420, { correlation: 4 }),
      call("hipMemcpyWithStream", 1, { size: "4096", kind: "1" }),
      call("hipMemcpyAsync", 2, { bytes: 4, kind: "2" }),
      call("hipMemsetAsync", 3),
      call("hipGraphLaunch", 4),
      { ...span("python_function", "threading.py(9): wait", 0, 500), pid: 0, tid: 0 },
    ];
    const [copies, memsets, warnings] = await ask(
      await importedEvents(events, { deviceProperties: [{ id: 0, name: "Card" }] }),
      COPIES,
      "SELECT count, bytes, time_ns FROM gpu_totals WHERE kind = 'memset'",
      "SELECT code, message FROM warnings WHERE code IN ('import-no-sizes', 'import-skipped', 'import-merged') ORDER BY 1",
    );
    expect(copies).toEqual([
      ["h2d", 4096, null, "device", 0, 10_000],
      ["d2h", 4, "device", null, 0, 2000],
      ["d2h", 0, null, null, 0, 2000],
    ]);
    expect(memsets).toEqual([[1, 0, 2000]]);
    expect(warnings).toEqual([
      ["import-no-sizes", expect.stringContaining("1 copy and 1 memset")],
      ["import-skipped", expect.stringContaining("1 event of")],
    ]);
  });

  test("of cupti_monitor describes copies and memsets in their args", async () => {
    const copy = (at: number, kind: unknown, source: string, target: string) =>
      onGpu("gpu_memcpy", "Memcpy", at, 1, { bytes: 9, "copy kind": kind, "src kind": source, "dst kind": target });
    const events = [
      copy(1, "HtoD", "pageable", "device_static"),
      copy(2, 9, "pinned", "unknown"),
      onGpu("gpu_memset", "Memset", 3, 1, { bytes: 5, "memory kind": 3, stream: 1000, original_stream: 13 }),
    ];
    expect(
      await ask(await importedEvents(events), COPIES, "SELECT bytes, target_kind, stream FROM gpu_memsets"),
    ).toEqual([
      [
        ["h2d", 9, "pageable", "device-variable", 1, 1000],
        ["h2h", 9, "pinned", null, 1, 1000],
      ],
      [[5, "device", 13]],
    ]);
  });

  test("keeps apart the methods of one name in one file, in top and in exports", async () => {
    const profile = await importedEvents([
      span("python_function", "model.py(40): forward", 0, 50),
      span("python_function", "model.py(10): forward", 20, 20),
      memory(10, 0x1000, 2048),
      memory(30, 0x2000, 512),
    ]);
    expect(lines(profile, "--by", "function")).toEqual([
      ["forward", 40, 2048],
      ["forward", 10, 512],
    ]);
    const folded = readFileSync(exported(profile, "folded"), "utf8");
    expect(folded.trim().split("\n").sort()).toEqual(["forward:40 2048", "forward:40;forward:10 512"]);
  });

  test("has the peak of a plain count, wherever it begins, and its tables agree", async () => {
    const step = fc.record({ slot: fc.nat(7), size: fc.integer({ min: 1, max: 9 }), pause: fc.nat(2), op: fc.nat(2) });
    const check = async (steps: { slot: number; size: number; pause: number; op: number }[], unseen: number) => {
      const live = new Map<number, number>();
      let [time, total] = [0, 1000];
      const all = steps.map(({ slot, size, pause, op }) => {
        const change = live.has(slot) ? -live.get(slot)! : 512 * size;
        change > 0 ? live.set(slot, change) : live.delete(slot);
        total += change;
        time += pause * 10;
        return {
          before: total - change,
          total,
          events: [span("cpu_op", `op${op}`, time, 1), memory(time, slot, change, total)],
        };
      });
      const seen = all.slice(unseen);
      const peak = Math.max(seen[0]!.before, ...seen.map((each) => each.total));
      const answers = await ask(
        await importedEvents(seen.flatMap(({ events }) => events)),
        "SELECT peak_bytes FROM peaks",
        "SELECT sum(at_peak_bytes) FROM sites",
        "SELECT max(high_bytes) FROM levels",
        "SELECT max(used_bytes) FROM pool_levels",
        "SELECT sum(bytes - freed_bytes) FROM sites",
        "SELECT sum(bytes - freed_bytes) FROM site_history",
        "SELECT arg_max(live_bytes, time_ns) FROM levels",
      );
      expect(answers.flat(2)).toEqual([peak, peak, peak, peak, total, total, total]);
    };
    const steps = fc.array(step, { minLength: 30, maxLength: 60 });
    await fc.assert(fc.asyncProperty(steps, fc.nat(20), check), { seed: 7, numRuns: 6, endOnFailure: true });
  });
});

describe.runIf(needs("python3"))("a memory snapshot", () => {
  test("gives the pool by line, its segments, and the request that failed", async () => {
    const profile = await imported(pickled(SNAPSHOT));
    const report = tidemarkJson(["report", profile]);
    expect(report.devices).toMatchObject([{ index: 1 }]);
    expect(report.spaces).toMatchObject({
      pool: { peakBytes: 39 * MiB + 1024, leakedBytes: 8 * MiB + 1024, count: 4 },
      device: { peakBytes: 52 * MiB, leakedBytes: 20 * MiB, count: 2 },
    });
    expect(report.findings).toMatchObject([{ rule: "out-of-memory", file: "/home/u/train.py", line: 21 }]);
    expect(lines(profile).slice(0, 4)).toEqual([
      ["step", 20, 30 * MiB],
      ["step", 5, 8 * MiB],
      ["[allocated before the trace]", null, MiB],
      ["step", 30, 1024],
    ]);
    expect(
      await ask(
        profile,
        "SELECT used_bytes, reserved_bytes, free_bytes FROM pool_failures",
        "SELECT count(*), min(requested_bytes) FROM pool_blocks",
        "SELECT count(*) FROM frames WHERE function LIKE 'torch::unwind%'",
      ),
    ).toEqual([[[39 * MiB + 1024, 52 * MiB, 3 * MiB]], [[4, 1000]], [[0]]]);
  });

  test("leads with the pool, where the backward pass is blamed on its nodes", async () => {
    const backward = `[frame("at::empty(long)", "??"), frame("torch::autograd::generated::MulBackward0::apply(int)", "??"),
      frame("torch::autograd::Engine::thread_main()", "??")]`;
    const events = `[event("alloc", 0, 0, 2 * MiB, at(7)), event("alloc", 1, 2 * MiB, MiB, ${backward})]`;
    const profile = await imported(pickled(`dict(segments=[segment(0, 0, 20 * MiB)], device_traces=[${events}])`));
    expect(tidemarkJson(["top", profile])).toMatchObject([
      { function: "step", line: 7, bytes: 2 * MiB },
      { function: "MulBackward0", bytes: MiB },
    ]);
    expect(tidemark(["report", profile]).stdout).toMatch(/pool over time.*pool: held at the peak.*train\.py:7/s);
  });

  test("keeps each device's events apart, in any protocol and past Python's batches of a thousand", async () => {
    const traces = `[[event("alloc", i, 512 * i, 512, at(1)) for i in range(count)] for count in (1, 0, 2500, 1001)]`;
    for (const protocol of [2, 5]) {
      const profile = await imported(pickled(`dict(device_traces=${traces}, segments=[])`, protocol));
      const [peaks] = await ask(profile, "SELECT device, peak_bytes / 512 FROM peaks ORDER BY 1");
      expect(peaks!.flat()).toEqual([0, 1, 2, 2500, 3, 1001]);
    }
  });

  test("follows an expandable segment that is unmapped in part", async () => {
    const snapshot = `dict(
      segments=[segment(0, 0, 2 * MiB, is_expandable=True), segment(0, 10 * MiB, 4 * MiB, is_expandable=True)],
      device_traces=[[event("segment_map", 0, 4 * MiB, 10 * MiB), event("segment_unmap", 9, 2 * MiB, 8 * MiB)]])`;
    const answers = await ask(
      await imported(pickled(snapshot)),
      "SELECT peak_bytes FROM peaks",
      "SELECT address, bytes FROM blocks WHERE end_ns IS NULL ORDER BY 1",
    );
    expect(answers.flat(2)).toEqual([14 * MiB, 0, 2 * MiB, 10 * MiB, 4 * MiB]);
  });

  test("of segments alone, with the older blocks, says that it has no history", async () => {
    const blocks = `dict(size=512, state="inactive"), dict(size=1024, state="active_allocated", history=[dict(frames=at(7))])`;
    const profile = await imported(pickled(`[segment(0, 4096, 2 * MiB, ${blocks})]`));
    expect(lines(profile)).toEqual([["step", 7, 1024]]);
    expect(await ask(profile, "SELECT address FROM pool_blocks", WARNINGS)).toEqual([
      [[4608]],
      [["import-no-history"], ["import-tensors-only"]],
    ]);
  });

  test("never runs code", async () => {
    const folder = join(scratch(), "made");
    const maker = `type("Maker", (), dict(__reduce__=lambda self: (os.mkdir, (${JSON.stringify(folder)},))))()`;
    for (const protocol of [2, 4]) {
      await expect(imported(pickled(`dict(segments=[], extra=${maker})`, protocol))).rejects.toThrow("Python code");
    }
    expect(existsSync(folder)).toBe(false);
  });
});
