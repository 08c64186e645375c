import { beforeAll, expect, test } from "vitest";
import { gpuTables, type Tables } from "./fixtures.ts";
import { inOrder, MiB, madeBy, siteOf, tally, warningCodes } from "./rows.ts";

let tables: Tables;
beforeAll(async () => {
  tables = await gpuTables("copies");
});

/** Each address as the program wrote it: "device+16". */
function place(address: number | null, allocation: number | null): string | null {
  const index = inOrder(tables.gpu_allocations).findIndex(({ allocation_id }) => allocation_id === allocation);
  if (index < 0) return null;
  return `${["device", "other", "pinned"][index]}+${address! - inOrder(tables.gpu_allocations)[index]!.address!}`;
}

const copiesOf = (site: string) =>
  madeBy(tables, tables.gpu_copies, site).map((copy) => ({
    ...copy,
    from: place(copy.source_address, copy.source_allocation_id),
    to: place(copy.target_address, copy.target_allocation_id),
  }));

test("plain copies have their directions, kinds of memory, pointers and blocks", () => {
  expect(copiesOf("plain")).toMatchObject([
    { direction: "h2d", bytes: 1000, source_kind: "pageable", from: null, to: "device+16", is_async: false },
    { direction: "d2d", bytes: 2000, from: "device+0", to: "other+0", content_hash: null },
    { direction: "d2h", bytes: 1000, target_kind: "pinned", from: "device+16", to: "pinned+0", is_async: true },
    { direction: "h2h", bytes: 3000, to: "pinned+4096" },
  ]);
  expect(copiesOf("driver_copy")).toMatchObject([{ bytes: 4000, height: 1, source_pitch: null, batch_index: null }]);
  expect(warningCodes(tables)).toEqual([]);
});

test("2D and 3D copies have their shapes", () => {
  expect(copiesOf("rows")).toMatchObject([
    { to: "device+512", width_bytes: 100, height: 20, depth: 1, source_pitch: 256, target_pitch: 512, bytes: 2000 },
  ]);
  expect(copiesOf("slices")).toMatchObject([
    { from: `device+${8 + 2 * 512 + 8192}`, height: 4, depth: 3, source_slice_pitch: 8192, target_slice_pitch: 512 },
  ]);
  expect(copiesOf("into_array")).toMatchObject([{ direction: "h2d", target_kind: "array", target_address: null }]);
});

test("a batch gives a row for each copy, though CUPTI joins some", (context) => {
  context.skip(tables.gpu_recordings[0]!.cupti_version! < 13000, "the program batches copies from CUDA 13 on");
  expect(copiesOf("batch").map(({ batch_index, direction, bytes, to }) => [batch_index, direction, bytes, to])).toEqual(
    [
      [0, "h2d", 100, "device+0"],
      [1, "h2d", 200, "device+8192"],
      [2, "d2h", 400, `pinned+${MiB}`],
      [3, "h2d", 800, "other+0"],
    ],
  );
  expect(copiesOf("batch_of_rows")).toMatchObject([
    { height: 4, source_pitch: 128, target_pitch: 512 },
    { height: 5, to: "device+65536" },
  ]);
});

test("a copy to a symbol lands on its variable", () => {
  const nameAt = (address: number | null) => tables.gpu_variables.find((each) => each.address === address)?.name;
  expect(copiesOf("to_symbols").map((copy) => nameAt(copy.target_address))).toEqual(["device_table", "constant_table"]);
});

test("memsets have their values and shapes", () => {
  const memsets = inOrder(tables.gpu_memsets);
  expect(
    memsets.map((each) => [place(each.target_address, each.target_allocation_id), each.bytes, each.value]),
  ).toEqual([
    ["device+256", 5000, 7],
    ["other+0", 1000, 9],
    ["device+0", 400, 0x01020304],
  ]);
  expect(memsets[1]).toMatchObject({ width_bytes: 100, height: 10, target_pitch: 512, is_async: true });
});

test("refused copies are kept, with the block that they overran", () => {
  const refused = tables.gpu_refused_copies.sort((a, b) => a.call_id! - b.call_id!);
  expect(
    refused.map((copy) => [siteOf(tables, copy.stack_id), place(copy.target_address, copy.target_allocation_id)]),
  ).toEqual([
    ["past_the_end", `other+${4 * MiB - 100}`],
    ["after_free", null],
  ]);
});

test("work is joined to its call, and starts after it on the same clock", () => {
  const calls = new Map(tables.gpu_calls.map((call) => [call.call_id, call]));
  const work = [...tables.gpu_copies, ...tables.gpu_memsets, ...tables.gpu_kernels];
  const delays = work.map(({ call_id, start_ns }) => start_ns - calls.get(call_id!)!.start_ns);
  expect(delays.filter((ns) => ns < -100_000 || ns > 1e9)).toEqual([]);
  expect(calls.get(copiesOf("driver_copy")[0]!.call_id!)).toMatchObject({ api: "driver", name: "cuMemcpyHtoD" });
  expect(calls.get(copiesOf("rows")[0]!.call_id!)).toMatchObject({ api: "runtime", name: "cudaMemcpy2D", result: 0 });
  for (const { call_id, start_ns } of tables.gpu_allocations) {
    expect(start_ns).toBeGreaterThan(calls.get(call_id!)!.start_ns - 100_000);
    expect(start_ns).toBeLessThan(calls.get(call_id!)!.end_ns + 100_000);
  }
});

test("a kernel has its shape, and under --cuda-backtrace all its stack", () => {
  const shape = { grid_x: 2, grid_y: 3, grid_z: 4, block_x: 64, block_y: 1, dynamic_shared_bytes: 128 };
  expect(madeBy(tables, tables.gpu_kernels, "to_symbols")).toMatchObject([shape]);
  expect(tables.gpu_kernels[0]!.registers).toBeGreaterThan(0);
});

test("events and waits name their streams", () => {
  const stream = (kind: string) => tables.gpu_streams.find((each) => each.kind === kind)!;
  const syncs = madeBy(tables, tables.gpu_syncs, "events");
  const event = syncs[0]!.event!;
  expect(syncs.map((sync) => [sync.kind, sync.stream, sync.event])).toEqual([
    ["event-record", stream("blocking").stream, event],
    ["stream-wait", stream("non-blocking").stream, event],
    ["event", null, event],
    ["device", null, null],
  ]);
  expect(stream("non-blocking")).toMatchObject({ priority: -1, end_ns: expect.any(Number) });
  expect(copiesOf("rows")[0]!.stream).toBe(stream("default").stream);
});

test("equal bytes give equal hashes, and only those do", async () => {
  const [upload, , download] = copiesOf("plain");
  expect(download!.content_hash).toBe(upload!.content_hash);
  const transfers = await gpuTables("transfers");
  const distinct = (site: string) => {
    const hashes = madeBy(transfers, transfers.gpu_copies, site).map(({ content_hash }) => content_hash);
    return hashes.includes(null) ? "missing" : `${new Set(hashes).size} of ${hashes.length}`;
  };
  expect(["repeated_upload", "pageable_async", "round_trip", "pinned_upload"].map(distinct)).toEqual([
    "1 of 10",
    "4 of 4",
    "1 of 2",
    "8 of 8",
  ]);
  const bytes = tally(
    transfers.gpu_copies,
    (copy) => copy.direction,
    (copy) => copy.bytes,
  );
  expect(bytes).toEqual({ h2d: 1157883904, d2h: 8 * MiB });
  expect(
    tally(
      transfers.gpu_totals.filter(({ kind }) => kind === "copy"),
      (row) => row.name,
      (row) => row.bytes,
    ),
  ).toEqual(bytes);
});
