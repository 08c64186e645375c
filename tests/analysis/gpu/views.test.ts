import fc from "fast-check";
import { expect, test } from "vitest";
import { addressMaps } from "../../../src/analysis/gpu/address-map.ts";
import { limitNote } from "../../../src/analysis/gpu/links.ts";
import { ask, column, summary, top } from "../ask.ts";
import {
  at,
  gpuScenario,
  KiB,
  LINK_RATE,
  MiB,
  MS,
  PAGEABLE,
  PAGEABLE_RATE,
  PINNED,
  PINNED_RATE,
  type Script,
  times,
  US,
} from "./script.ts";

test("each GPU has its own link, and peer copies have none", async () => {
  const folder = await gpuScenario((s) => {
    const [first, second] = [0, 1].map((device) => s.allocate("main", 40 * MiB, { device }));
    s.copy("upload", first, PINNED, 20 * MiB, { ns: MiB });
    s.copy("upload", second, PINNED, 20 * MiB, { ns: MiB });
    s.copy("exchange", second, first, 40 * MiB);
    s.copy("faster_than_pcie", PINNED, first, 40 * MiB, { ns: (40 * MiB) / LINK_RATE / 4 });
  });
  const efficiency = async (device?: number) => column(await top(folder, { by: "transfer", device }), "efficiency");
  expect(await efficiency(1)).toEqual({ upload: 20 / (LINK_RATE / 2) });
  expect(await efficiency(0)).toEqual({ upload: 20 / LINK_RATE, exchange: null, faster_than_pcie: null });
  expect((await efficiency()).upload).toBeCloseTo((20 / LINK_RATE + 40 / LINK_RATE) / 2, 9);
  expect((await summary(folder)).transfers.p2p).toEqual({
    count: 1,
    bytes: 40 * MiB,
    timeNs: (40 * MiB) / PINNED_RATE,
  });
});

test("what the probe measured takes the place of the link's properties", async () => {
  const folder = await gpuScenario((s) => {
    const probed = { process_id: s.process_id, direction: "h2d" };
    s.rows.gpu_bandwidths.push({ ...probed, host_kind: "pinned", bytes_per_second: 32e9 });
    s.rows.gpu_bandwidths.push({ ...probed, host_kind: "pageable", bytes_per_second: 9e9 });
    const block = s.allocate("main", 40 * MiB);
    times(3, () => {
      s.copy("upload", block, PAGEABLE, 40 * MiB);
      s.copy("download", PINNED, block, 40 * MiB);
    });
  });
  const { gpu, findings } = await summary(folder);
  expect(gpu!.directions).toMatchObject([
    { direction: "h2d", limitSource: "probe", efficiency: expect.closeTo(PAGEABLE_RATE / 32, 9) },
    { direction: "d2h", limitSource: "link-properties", efficiency: expect.closeTo(PINNED_RATE / LINK_RATE, 9) },
  ]);
  expect(limitNote(gpu!.directions)).toMatch(/probe` measured: 32.0 GB\/s h2d. .* properties, .* 64.0 GB\/s over PCIe/);
  expect(findings).toMatchObject([{ evidence: expect.stringContaining("32.0 GB/s in `tidemark probe`") }]);
});

test("overlap agrees with counting each instant", async () => {
  const TICK = 10 * US;
  const piece = fc.record({
    kind: fc.constantFrom("kernel", "h2d", "d2h"),
    device: fc.nat(1),
    start: fc.nat(150),
    length: fc.oneof(fc.nat(6), fc.nat(40)),
  });
  const runs = fc.sample(fc.array(piece, { minLength: 4, maxLength: 24 }), { numRuns: 40, seed: 4 });
  const folder = await gpuScenario(
    ...runs.map((pieces) => (s: Script) => {
      const block = s.allocate("main", MiB);
      for (const [stream, { kind, device, start, length }] of pieces.entries()) {
        const timing = { stream, device, start_ns: MS + start * TICK, end_ns: MS + (start + length) * TICK };
        if (kind === "kernel") s.kernel(0, timing);
        else s.copy(null, kind === "h2d" ? block : PINNED, kind === "h2d" ? PINNED : block, 8, timing);
      }
    }),
  );
  const rows = await top(folder, { by: "direction", sort: "overlapShare" });
  expect(rows).toHaveLength(2);
  expect(rows[0].overlapShare).toBeGreaterThanOrEqual(rows[1].overlapShare);
  for (const { direction, overlapShare, kernelOverlapShare } of rows) {
    const company = runs.flatMap((pieces) =>
      pieces
        .filter(({ kind }) => kind === direction)
        .flatMap((copy) =>
          Array.from({ length: copy.length }, (_, tick) => copy.start + tick).map((now) =>
            pieces.filter(
              (each) =>
                each !== copy && each.device === copy.device && each.start <= now && now < each.start + each.length,
            ),
          ),
        ),
    );
    const share = (counts: (kind: string) => boolean) =>
      company.filter((others) => others.some(({ kind }) => counts(kind))).length / company.length;
    expect(overlapShare).toBeCloseTo(
      share(() => true),
      9,
    );
    expect(kernelOverlapShare).toBeCloseTo(
      share((kind) => kind === "kernel"),
      9,
    );
  }
});

test("a stream's utilisation leaves out the time between spans", async () => {
  const folder = await gpuScenario((s) => {
    s.spans = [
      [0, 20 * MS],
      [100 * MS, 120 * MS],
    ];
    for (const base of [10 * MS, 110 * MS]) {
      s.kernel(0, { stream: 7, start_ns: base, end_ns: base + 4 * MS });
      s.kernel(0, { stream: 9, start_ns: base + 3 * MS, end_ns: base + 5 * MS });
    }
  });
  expect(column(await top(folder, { by: "stream" }), "utilisation", "stream")).toEqual({ 7: 0.8, 9: 0.4 });
});

test("each block gets the pattern of its copies, and the time until they repeat", async () => {
  const ROW = 4 * KiB;
  const folder = await gpuScenario((s) => {
    const copies = (name: string, bytes: number, offset: (round: number) => number) => {
      const block = s.allocate(name, MiB);
      times(32, (round) => s.copy("copy", at(block, offset(round)), PAGEABLE, bytes));
    };
    copies("chunks", MiB / 8, (round) => ((round % 8) * MiB) / 8);
    copies("whole", MiB, () => 0);
    copies("rows", 64, (round) => round * ROW);
    copies("lookups", 64, (round) => ((round * round * 7919) % 251) * ROW);
    copies("header", 64, () => 0);
    const column = { width_bytes: 8, height: 256, target_pitch: ROW, source_pitch: 8 };
    s.copy("copy", s.allocate("column", MiB), PAGEABLE, 8 * 256, column);

    const [middle, edge] = [s.allocate("middleRank", MiB), s.allocate("firstRank", MiB)];
    for (const grid of [middle, edge]) s.copy("load", grid, PAGEABLE, MiB);
    times(10, (step) => {
      s.now = (100 + step) * MS;
      for (const [grid, sent, received] of [
        [middle, ROW, 0],
        [middle, MiB - 2 * ROW, MiB - ROW],
        [edge, MiB - 2 * ROW, MiB - ROW],
      ]) {
        s.copy("send", PAGEABLE, at(grid, sent), ROW);
        s.copy("receive", at(grid, received), PAGEABLE, ROW);
      }
    });
  });
  const rows = await top(folder, { by: "copy-pattern" });
  expect(column(rows, "pattern")).toEqual({
    ...{ chunks: "streaming", whole: "streaming", header: "streaming", rows: "strided", column: "strided" },
    ...{ lookups: "scattered", middleRank: "halo", firstRank: "halo" },
  });
  expect(column(rows, "reuseShare")).toMatchObject({ chunks: 24 / 32, rows: 0, middleRank: 36 / 41 });
  expect(column(rows, "reuseNs")).toMatchObject({ rows: null, middleRank: MS });
});

test("the address map tells holes in taken pages from gaps between them, at any moment", async () => {
  const BASE = 2 ** 40;
  const folder = await gpuScenario((s) => {
    const place = (name: string, offset: number, bytes: number) => s.allocate(name, bytes, { address: BASE + offset });
    const first = place("first", 0, MiB / 2);
    place("second", MiB, MiB / 2);
    place("large", 8 * MiB, 3 * MiB);
    s.allocate("elsewhere", 2 * MiB, { device: 1, address: 2 * BASE });
    s.now = 5 * MS;
    s.free(first);
  });
  const layout = async (moment: number) =>
    (await top(folder, { by: "address", at: moment }))
      .filter((row) => row.device === 0)
      .map((row) => `${(row.address - BASE) / MiB}+${row.bytes / MiB} ${row.function ?? row.kind}`);
  const rest = ["1+0.5 second", "1.5+0.5 hole", "2+6 gap", "8+3 large", "11+1 hole"];
  expect(await layout(MS / 2)).toEqual([]);
  expect(await layout(4 * MS)).toEqual(["0+0.5 first", "0.5+0.5 hole", ...rest]);
  expect(await layout(6 * MS)).toEqual(["0+1 hole", ...rest]);
  expect(await ask(folder, {}, (selection) => addressMaps(selection, "device", 6 * MS))).toMatchObject([
    { device: 0, liveBytes: 3.5 * MiB, holeBytes: 2.5 * MiB, largestHoleBytes: MiB, fragmentation: 2.5 / 6 },
    { device: 1, liveBytes: 2 * MiB, fragmentation: 0 },
  ]);
});
