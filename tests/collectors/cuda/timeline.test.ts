import { expect, test } from "vitest";
import { gpuTables, isRecorded, recordingOf } from "./fixtures.ts";
import { inOrder, kernelCounts, MiB, madeBy, siteOf, tally, totalCounts, warningCodes } from "./rows.ts";

test.each(["timeline", "timeline_killed"] as const)(
  "%s has all its graph's work, migrations and ranges",
  async (name) => {
    const tables = await gpuTables(name);
    const nodeKind = (id: number | null) => tables.gpu_graph_nodes.find(({ node_id }) => node_id === id)?.kind;
    const work = [...tables.gpu_kernels, ...tables.gpu_memsets];
    expect(tally(work, ({ range, node_id }) => `${range} ${nodeKind(node_id)}`)).toEqual({
      "replay kernel": 10,
      "replay memset": 5,
      "ping-pong undefined": 4,
    });
    const [field] = madeBy(tables, tables.gpu_allocations, "shared_field");
    const events = tables.gpu_managed_events.filter(({ allocation_id }) => allocation_id === field!.allocation_id);
    expect(
      tally(
        events,
        ({ kind }) => kind,
        ({ bytes }) => bytes,
      ),
    ).toEqual({ h2d: 32 * MiB, d2h: 24 * MiB, "cpu-fault": 0, "gpu-fault": 0 });
    expect(tables.nvtx_ranges.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
      "push replay",
      "push ping-pong",
      "mark done",
    ]);
    expect(tables.gpu_spans).toHaveLength(1);
    expect(warningCodes(tables)).toEqual([]);
  },
);

test("the program's own prefetch is told from the driver's", async () => {
  const migrations = (await gpuTables("memory")).gpu_managed_events.filter(({ cause }) => cause === "user");
  expect(
    tally(
      migrations,
      ({ kind }) => kind,
      ({ bytes }) => bytes,
    ),
  ).toEqual({ h2d: 4 * MiB });
});

test("a kill in the middle of the work loses about one flush interval, and says so", async () => {
  const tables = await gpuTables("busy");
  expect(recordingOf("busy").status).toBe(137);
  // 30 kernels of 50 ms had finished, and the interval is 200 ms. Two more were queued, in the same buffer.
  expect(tables.gpu_kernels.length).toBeGreaterThanOrEqual(30 - 4 - 2);
  expect(totalCounts(tables, "call").cudaLaunchKernel).toBe(32);
  expect(warningCodes(tables)).toEqual(["cuda-unflushed"]);
  const inSpan = tables.gpu_calls.filter(
    ({ name, start_ns }) => name === "cudaLaunchKernel" && start_ns < tables.gpu_spans[0]!.end_ns,
  );
  expect(inSpan).toHaveLength(tables.gpu_kernels.length);
  expect(tables.processes[0]!.end_ns).toBeGreaterThanOrEqual(inOrder(tables.gpu_calls).at(-1)!.start_ns);
});

test("a kill loses no more when long kernels were queued far ahead", async () => {
  const tables = await gpuTables("busy_queued");
  expect(recordingOf("busy_queued").status).toBe(137);
  expect(totalCounts(tables, "call").cudaLaunchKernel).toBe(200);
  // 30 had finished: four within the interval, and three more can share a buffer with one of those.
  expect(tables.gpu_kernels.length).toBeGreaterThanOrEqual(30 - 4 - 3);
  expect(warningCodes(tables)).toEqual(["cuda-unflushed"]);
});

test("NVTX keeps domains, wide names, ranges across threads, open ranges and streams' names", async () => {
  const tables = await gpuTables("ranges");
  expect(tables.nvtx_ranges.map(({ kind, domain, range, end_ns }) => [kind, domain, range, end_ns !== null])).toEqual([
    ["push", null, "setup", true],
    ["push", null, "epoch", true],
    ["push", "solver", "epoch > solver:solve", true],
    ["mark", null, "epoch > état", true],
    ["start", null, "handed over", true],
    ["push", null, "steps", true],
    ["push", null, "never ended", false],
  ]);
  expect(tally(tables.gpu_copies, ({ range }) => range)).toEqual({ setup: 1, steps: 10 });
  expect(tables.gpu_streams.map(({ name }) => name)).toContain("worker");
  expect(tables.gpu_kernels.map(({ stack_id }) => stack_id).filter(Boolean)).toEqual([]);
});

test("each process of a forking program has its own work", async () => {
  const tables = await gpuTables("forks");
  expect(recordingOf("forks").status).toBe(0);
  expect(tally(tables.gpu_kernels, ({ range }) => range)).toEqual({ parent: 3, child: 2 });
  expect(tables.gpu_recordings).toHaveLength(2);
  expect(Object.values(tally(tables.nvtx_ranges, ({ process_id }) => process_id))).toEqual([1, 1, 1]);
  expect(warningCodes(tables)).toEqual([]);
});

test("cuBLAS calls own their allocations, copies and kernels, from the program's first call on", async () => {
  const tables = await gpuTables("products");
  const owner = (row: { library_call_id: number | null }) =>
    tables.gpu_library_calls.find(({ library_call_id }) => library_call_id === row.library_call_id)?.name;
  expect(recordingOf("products").stdout).toBe("64\n");
  expect(totalCounts(tables, "library-call")).toEqual({
    cublasCreate: 1,
    cublasSetMatrix: 1,
    cublasSgemm: 3,
    cublasDestroy: 1,
  });
  expect(Object.keys(tally(tables.gpu_allocations, owner))).toEqual(["cublasCreate", "undefined"]);
  expect(inOrder(tables.gpu_copies).map(owner)).toEqual(["cublasSetMatrix", undefined]);
  expect(new Set(tables.gpu_kernels.map(({ library_call_id }) => library_call_id)).size).toBe(3);
});

test.runIf(isRecorded("libraries"))("PyTorch's library calls have their Python lines", async () => {
  const tables = await gpuTables("libraries");
  const owners = new Set(tables.gpu_kernels.map(({ library_call_id }) => library_call_id));
  const launching = tables.gpu_library_calls.filter(({ library_call_id }) => owners.has(library_call_id));
  expect(recordingOf("libraries").stdout).toBe("256.0 72.0\n");
  expect(tally(launching, ({ library, stack_id }) => `${library} ${siteOf(tables, stack_id)}`)).toEqual({
    "cublas multiply": 3,
    "cudnn convolve": 2,
  });
});

test.runIf(isRecorded("lookups"))("library calls that dlsym found have their names and own their kernels", async () => {
  const tables = await gpuTables("lookups");
  expect(JSON.parse(recordingOf("lookups").stdout)).toEqual(Array(7).fill(0));
  expect(totalCounts(tables, "library-call")).toEqual({ cublasCreate: 1, cublasSscal: 3, cudnnCreate: 1 });
  const scalings = tables.gpu_library_calls.filter(({ name }) => name === "cublasSscal");
  expect(inOrder(tables.gpu_kernels).map((row) => row.library_call_id)).toEqual(
    scalings.map((row) => row.library_call_id),
  );
});

test.runIf(isRecorded("own_profiler"))("torch.profiler keeps working, and allocations are still seen", async () => {
  const tables = await gpuTables("own_profiler");
  const { kernels, microseconds } = JSON.parse(recordingOf("own_profiler").stdout);
  expect([kernels, microseconds > 1 && microseconds < 1e5]).toEqual([5, true]);
  expect(madeBy(tables, tables.gpu_allocations, "late_block")).toMatchObject([{ bytes: 64 * MiB }]);
  expect(Object.values(kernelCounts(tables))).toEqual([1]);
  expect(warningCodes(tables)).toEqual(["cuda-shared"]);
});
