// The ledger and the replay, on runs that were written out by hand and on runs that were recorded on a GPU.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ledgerNotes } from "../../../src/analysis/gpu-ledger/ledger-words.ts";
import { LINE_KINDS } from "../../../src/analysis/gpu-ledger/lines.ts";
import { gpuProfile, gpuTables } from "../../collectors/cuda/fixtures.ts";
import { KiB, linesOf, MiB, MODEL_V1 } from "../../probe/cards.ts";
import { type Rows, store } from "../../profile/stored.ts";
import { scratch, tidemark, tidemarkJson } from "../../support/index.ts";
import { summary } from "../ask.ts";

const card = { process_id: 1, device: 0 };
const ledgerOf = async (rows: Rows) => (await summary(await store(rows))).ledgers[0]!;

/** A run whose calls are numbered by their times. A sample is [time, cause, MiB in use]. */
function run(samples: [number, string | null, number][], blocks: Rows["gpu_allocations"] = [], more: Rows = {}): Rows {
  return {
    processes: [{ process_id: 1, end_ns: 1000, ending: "exit", exit_code: 0 }],
    devices: [{ ...card, name: "Some GPU", total_bytes: 2048 * MiB }],
    gpu_contexts: [{ ...card, start_ns: 5 }],
    gpu_usage: samples.map(([time, cause, used]) => ({
      ...{ ...card, cause, time_ns: time + 1, call_id: cause && time ? time : null, used_bytes: used * MiB },
    })),
    gpu_allocations: blocks.map((block, allocation_id) => ({
      ...{
        ...card,
        allocation_id,
        space: "device",
        kind: "plain",
        call_id: block.start_ns,
        free_call_id: block.end_ns,
      },
      ...block,
    })),
    ...more,
  };
}

describe("the ledger", () => {
  test("remarks on what is unexplained, however much other processes hold", async () => {
    const samples: Parameters<typeof run>[0] = [
      [0, "start", 1800],
      [10, "context", 1890],
      [20, null, 1900],
    ];
    expect(ledgerNotes(await ledgerOf(run(samples))).join(" ")).toContain("10% is unexplained");
  });

  test("splits a pool into tensors and cache at the moment of most tensors", async () => {
    const pool = { ...card, owner: "pytorch" };
    const ledger = await ledgerOf(
      run(
        [
          [0, "start", 7],
          [10, "context", 107],
          [20, "allocation", 127],
          [30, "allocation", 159],
          [50, "module", 161],
        ],
        [
          { start_ns: 20, bytes: 20 * MiB },
          { start_ns: 30, bytes: 32 * MiB },
        ],
        {
          pools: [
            { ...pool, peak_bytes: 15 * MiB },
            { ...card, owner: "jax" },
          ],
          pool_segments: [
            { ...pool, allocation_id: 0 },
            { ...card, owner: "jax", allocation_id: 1 },
          ],
          pool_levels: [3, 15, 1].map((used, at) => ({ ...pool, time_ns: 40 + at, used_bytes: used * MiB })),
        },
      ),
    );
    expect(ledger.peak!.timeNs).toBe(41);
    expect(linesOf(ledger)).toMatchObject({ tensors: 15 * MiB, poolCache: 5 * MiB, "JAX's pool": 32 * MiB });
    expect(linesOf(ledger)).toMatchObject({ context: 100 * MiB, otherProcesses: 7 * MiB, unexplained: 0 });
  });

  test("counts a stream-ordered pool's reserve and a graph's blocks once, and managed memory nowhere", async () => {
    const ledger = await ledgerOf(
      run(
        [
          [0, "start", 0],
          [10, "context", 100],
          [20, "pool", 132],
          [30, "graph", 164],
          [45, null, 172],
          [50, "allocation", 164],
        ],
        [
          { start_ns: 20, bytes: MiB, kind: "stream-ordered" },
          { start_ns: 30, bytes: MiB, kind: "graph" },
          { start_ns: 40, end_ns: 50, bytes: 8 * MiB, space: "managed" },
        ],
        { gpu_pool_levels: [{ ...card, time_ns: 19, call_id: 20, reserved_bytes: 32 * MiB }] },
      ),
    );
    expect(linesOf(ledger)).toMatchObject({ poolCache: 31 * MiB, "unknown code": MiB, streamsAndGraphs: 32 * MiB });
    expect(linesOf(ledger).unexplained).toBe(8 * MiB);
    expect(ledger.timeline.at(-1)).toMatchObject({ rounding: 0, unexplained: 0 });
  });

  test("does not charge a context with what others took while it was made", async () => {
    const rows = run([
      [0, "start", 1000],
      [2, null, 1010],
      [10, "context", 15110],
    ]);
    Object.assign(rows.gpu_usage![0]!, { own_bytes: 0, other_bytes: 1000 * MiB });
    Object.assign(rows.gpu_usage![2]!, { own_bytes: 100 * MiB, other_bytes: 15010 * MiB });
    const lines = linesOf(await ledgerOf(rows));
    expect(lines).toMatchObject({ context: 100 * MiB, otherProcesses: 15010 * MiB, unexplained: 0 });
  });

  test("starts afresh after a reset", async () => {
    const ledger = await ledgerOf(
      run(
        [
          [0, "start", 0],
          [10, "context", 100],
          [20, "module", 150],
          [30, "allocation", 152],
          [40, "context", 0],
          [50, "context", 100],
        ],
        [{ start_ns: 30, end_ns: 40, bytes: 1 }],
        {
          gpu_contexts: [
            { ...card, start_ns: 5, end_ns: 40 },
            { ...card, start_ns: 45 },
          ],
        },
      ),
    );
    expect(ledger.timeline.at(-1)).toMatchObject({ context: 100 * MiB, modules: 0, rounding: 0 });
    expect(ledger.timeline.filter(({ unexplained }) => unexplained !== 0)).toEqual([]);
  });

  test("does not guess the context where the card was first seen after it", async () => {
    const { peak } = await ledgerOf(
      run(
        [
          [10, null, 100],
          [20, "allocation", 102],
        ],
        [{ start_ns: 20, bytes: MiB }],
      ),
    );
    expect(peak!.lines.filter(({ source }) => source === "unknown").map(({ kind }) => kind)).toEqual([
      "context",
      "otherProcesses",
    ]);
    expect(peak!.lines.at(-1)).toMatchObject({ kind: "unexplained", bytes: 100 * MiB });
  });
});

describe("report --allocator-model", () => {
  const blocks = [
    { start_ns: 20, end_ns: 50, bytes: 100 },
    { start_ns: 30, bytes: 2000 },
    { start_ns: 40, bytes: 600 * KiB },
    { start_ns: 60, bytes: 5, space: "pinned", device: null },
  ];

  test("replays the run on that card, call by call", async () => {
    const profile = await store(run([], blocks));
    expect(tidemarkJson(["report", profile]).ledgers).toEqual([]);
    const [{ calls, prediction, peak }] = tidemarkJson([
      "report",
      profile,
      "--verbose",
      "--allocator-model",
      MODEL_V1,
    ]).ledgers;
    expect(peak).toBeNull();
    expect(calls.map(({ predictedBytes }: { predictedBytes: number }) => predictedBytes / KiB)).toEqual([
      1024, 2048, 2688, 1664, 2048,
    ]);
    expect(prediction).toMatchObject({
      realBytes: { device: 2688 * KiB },
      neededBytes: 100 * MiB + 2688 * KiB,
      fits: true,
    });
  });

  test.each([
    { ending: "exit", exit_code: 1 },
    { ending: "signal", signal: 9 },
  ])("does not say that a run fits which ended with %o", async (ending) => {
    const profile = await store(run([], blocks, { processes: [{ process_id: 1, end_ns: 1000, ...ending }] }));
    const words = ["report", profile, "--allocator-model", MODEL_V1];
    expect(tidemarkJson(words).ledgers[0].prediction).toMatchObject({ isLowerBound: true, fits: null });
    expect(tidemark(words).stdout.replace(/\s+/g, " ")).toContain(
      "at least 103 MiB of 1.00 GiB. The run did not finish",
    );
  });

  test("is refused where there is nothing to replay", async () => {
    const { status, stderr } = tidemark(["report", await store(run([])), "--allocator-model", MODEL_V1]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("nothing to replay")]);
  });

  test("says when it would not fit, in the file that -o names", async () => {
    const file = join(scratch(), "report.txt");
    const profile = await store(run([], [{ start_ns: 20, bytes: 1000 * MiB }]));
    const outcome = tidemark(["report", profile, "--verbose", "--allocator-model", MODEL_V1, "-o", file]);
    expect(outcome).toMatchObject({ status: 0, stdout: "" });
    const text = readFileSync(file, "utf8").replace(/\s+/g, " ");
    expect(text).toContain("would need 1.07 GiB of 1.00 GiB, so it does not fit");
    expect(text).toContain("allocate device 1,048,576,000 1,048,576,000 1,048,576,000");
  });
});

describe("on PyTorch's runs on a GPU", () => {
  test.each(["pool_small", "pool_large", "pool_expandable", "pool_graph"] as const)("%s is explained", async (name) => {
    const { ledgers, spaces } = await summary(await gpuProfile(name));
    const [ledger] = ledgers;
    expect(Math.abs(linesOf(ledger!).unexplained!)).toBeLessThan(0.02 * ledger!.peak!.usedBytes);
    expect(Math.max(...ledger!.timeline.map(({ tensors }) => tensors))).toBe(spaces.pool!.peakBytes);
    for (const point of ledger!.timeline) {
      expect(LINE_KINDS.reduce((sum, kind) => sum + point[kind], 0)).toBe(point.usedBytes);
    }
  });

  test("a block that is taken out of the profile becomes unexplained", async () => {
    const tables = await gpuTables("pool_large");
    const before = linesOf(await ledgerOf(tables)).unexplained!;
    const hidden = tables.gpu_allocations.find(({ bytes, end_ns }) => bytes >= 20 * MiB && end_ns === null)!;
    const gpu_allocations = tables.gpu_allocations.filter((block) => block !== hidden);
    expect(linesOf(await ledgerOf({ ...tables, gpu_allocations })).unexplained! - before).toBe(hidden.bytes);
  });
});
