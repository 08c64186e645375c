import { expect, test } from "vitest";
import { tidemarkJson } from "../../support/index.ts";
import { gpuProfile, gpuTables } from "./fixtures.ts";
import { inOrder, kernelCounts, MiB, madeBy, siteOf, tally, warningCodes } from "./rows.ts";

test("every way to get CUDA memory is blamed on its line", async () => {
  const profile = await gpuProfile("allocations");
  const figures = (space: string) =>
    Object.fromEntries(
      tidemarkJson(["top", profile, "--space", space, "--by", "function", "--limit", "0"]).map(
        (row: Record<string, string>) => [row.function!.split("(")[0], [row.count, row.bytes, row.leakedBytes]],
      ),
    );
  expect(figures("device")).toEqual({
    plain_buffers: [3, 3 * MiB, MiB],
    huge_buffer: [1, 5120 * MiB, 0],
    pitched_image: [1, 10240, 0],
    stream_ordered: [4, 16 * MiB, 0],
    virtual_mapping: [1, 8 * MiB, 0],
    texture_array: [1, MiB, 0],
    refused_request: [0, 0, 0],
  });
  expect(figures("pinned")).toEqual({ pinned_staging: [1, 2 * MiB, 2 * MiB], registered_host: [1, 4 * MiB, 0] });
  expect(figures("managed")).toEqual({ managed_field: [1, 16 * MiB, 0] });
  const { spaces, warnings } = tidemarkJson(["report", profile]);
  expect(spaces.device).toMatchObject({ peakBytes: 5121 * MiB, leakedBytes: MiB, failedCount: 1 });
  expect(warnings).toEqual([]);
});

test("the blocks that are live at the peak's time sum to the peak", async () => {
  const { peaks, gpu_allocations } = await gpuTables("allocations");
  for (const { space, peak_bytes, peak_ns } of peaks.filter(({ space }) => !["heap", "mmap"].includes(space))) {
    const live = gpu_allocations.filter(
      ({ start_ns, end_ns }) => start_ns <= peak_ns && peak_ns < (end_ns ?? Infinity),
    );
    expect(
      tally(
        live,
        (block) => block.space,
        (block) => block.bytes,
      )[space],
    ).toBe(peak_bytes);
  }
});

test("no heap block of CUPTI's or the collector's counts as the program's", async () => {
  const tables = await gpuTables("allocations");
  const pathOf = new Map(tables.modules.map(({ module_id, path }) => [module_id, path]));
  const moduleOf = new Map(tables.frames.map(({ frame_id, module_id }) => [frame_id, pathOf.get(module_id!)]));
  const stacks = new Map(tables.stacks.map((stack) => [stack.stack_id, stack]));
  const inStacks = new Set<string | undefined>();
  for (const site of tables.sites) {
    for (let at = stacks.get(site.stack_id); at; at = stacks.get(at.parent_id!))
      inStacks.add(moduleOf.get(at.frame_id));
  }
  expect([...inStacks].filter((path) => /libcuda|libcupti|libtidemark/.test(path ?? ""))).toEqual([
    expect.stringContaining("libcuda.so"),
  ]);
});

test("arrays, pitched, virtual and pooled blocks have their kinds and sizes", async () => {
  const tables = await gpuTables("memory");
  const of = (site: string) => madeBy(tables, tables.gpu_allocations, site);
  expect(of("own_pool")).toMatchObject([{ kind: "stream-ordered", bytes: 3 * MiB, device: 0 }]);
  expect(of("mipmaps")).toMatchObject([{ kind: "array", bytes: (64 * 64 + 32 * 32 + 16 * 16) * 4, address: null }]);
  expect(of("volume")).toMatchObject([{ kind: "pitched", bytes: 512 * 4 * 8, pitch: 512 }]);
  const [released, kept] = of("joined_mappings");
  expect([released!.end_ns, kept!.end_ns, kept!.address! - released!.address!]).toEqual([
    expect.any(Number),
    null,
    2 * MiB,
  ]);
  expect(tables.gpu_memsets).toMatchObject([{ target_allocation_id: kept!.allocation_id }]);
  expect(Object.values(tally(of("in_thread"), ({ thread }) => thread))).toEqual([10, 10]);
  expect(warningCodes(tables)).toEqual([]);
});

test("only a call that ends for lack of memory is a failure, not one that is retried or invalid", async () => {
  const tables = await gpuTables("memory");
  const failed = tables.sites.filter(({ failed_count }) => failed_count > 0);
  expect(failed.map((site) => [site.space, siteOf(tables, site.stack_id)])).toEqual([["pinned", "refused_pinned"]]);
});

test("a reset frees its context's blocks, and recording goes on in the next context", async () => {
  const tables = await gpuTables("memory");
  const leaked = tables.gpu_allocations.filter(({ end_ns }) => end_ns === null);
  expect(leaked.map(({ stack_id }) => siteOf(tables, stack_id))).toEqual(["joined_mappings", "after_reset"]);
  expect(tables.gpu_contexts.map(({ end_ns }) => end_ns === null)).toEqual([false, true]);
  expect(kernelCounts(tables)).toEqual({ touch: 23, count: 1 });
});

test("a pool's levels follow its life", async () => {
  const levels = (await gpuTables("memory")).gpu_pool_levels.sort((a, b) => a.time_ns - b.time_ns);
  const after = (change: string) => levels.findLast((level) => level.change === change);
  expect(after("allocate")).toMatchObject({ used_bytes: 3 * MiB, release_threshold: 256 * MiB });
  expect(after("free")).toMatchObject({ used_bytes: 0, reserved_bytes: after("allocate")!.reserved_bytes });
  expect([levels[0]!.change, after("trim")!.reserved_bytes, levels.at(-1)!.change]).toEqual(["create", 0, "destroy"]);
  expect(levels[0]!.reserved_bytes).toBe(0);
});

test("device, constant and managed variables are known by name", async () => {
  const described = async (name: "copies" | "memory") =>
    new Set((await gpuTables(name)).gpu_variables.map(({ kind, name, bytes }) => `${kind} ${name} ${bytes}`));
  expect(await described("copies")).toEqual(new Set(["device device_table 1024", "constant constant_table 256"]));
  expect(await described("memory")).toEqual(new Set(["managed physics::counter 4096"]));
});

test("a graph allocates at each launch, for the line that was captured, also under cuda-memory", async () => {
  for (const name of ["graphs", "graphs_memory_only"] as const) {
    const tables = await gpuTables(name);
    const node = tables.gpu_graph_nodes.find(({ kind }) => kind === "allocate")!;
    const block = { kind: "graph", bytes: 2 * MiB, node_id: node.node_id, end_ns: expect.any(Number) };
    expect(madeBy(tables, tables.gpu_allocations, "captured_scratch")).toMatchObject([block, block, block]);
    expect(tables.peaks.find(({ space }) => space === "device")!.peak_bytes).toBe(3 * MiB);
    expect(tables.gpu_calls.length + tables.gpu_kernels.length > 0).toBe(name === "graphs");
  }
});

test("allocations carry the NVTX ranges that they were made in", async () => {
  const { gpu_allocations } = await gpuTables("ranges");
  expect(inOrder(gpu_allocations).map(({ range }) => range)).toEqual(["setup", "epoch > solver:solve"]);
});
