import { expect, test } from "vitest";
import { gpuTables } from "./fixtures.ts";
import { inOrder, kernelCounts, totalCounts, warningCodes } from "./rows.ts";

const SOLVE = "maths::solve<char>";

test("the window keeps the latest events, and the totals cover the whole run", async () => {
  const tables = await gpuTables("window");
  expect(totalCounts(tables, "kernel")).toEqual({ early: 1, [SOLVE]: 3, late: 2000 });
  expect(totalCounts(tables, "copy")).toEqual({ h2d: 2001 });
  expect(totalCounts(tables, "call")).toMatchObject({ cudaLaunchKernel: 2004, cudaMemcpy: 2001 });
  expect(Object.keys(kernelCounts(tables))).toEqual(["late"]);
  expect(tables.gpu_kernels.length + tables.gpu_copies.length).toBe(Math.floor((16 << 10) / 80));
  expect(inOrder(tables.gpu_calls).at(-1)!.name).toBe("cudaFree");
  expect(tables.nvtx_ranges.map(({ name }) => name).sort()).toEqual(["never ended", "steps"]);
  expect(tables.gpu_allocations).toHaveLength(2);
  expect(warningCodes(tables)).toEqual(["cuda-window"]);
});

test("within the window's span, every call has its work and every copy its pointers", async () => {
  const tables = await gpuTables("window");
  const work = new Map([...tables.gpu_copies, ...tables.gpu_kernels].map((row) => [row.call_id, row]));
  const calls = tables.gpu_calls.filter(
    ({ name, start_ns }) => /Memcpy|Launch/.test(name) && start_ns >= tables.gpu_spans[0]!.start_ns,
  );
  expect(calls.length).toBeGreaterThan(100);
  const isWhole = (row?: object) => row !== undefined && !("target_address" in row && row.target_address === null);
  expect(calls.filter(({ call_id }) => !isWhole(work.get(call_id)))).toEqual([]);
});

test.each([
  ["in_range", { [SOLVE]: 3 }, ["solve"]],
  ["in_profiler", { [SOLVE]: 3 }, ["epoch", "solve", "état"]],
  ["in_span", { [SOLVE]: 3, late: 10 }, ["epoch", "solve", "état", "handed over", "steps", "never ended"]],
] as const)("%s keeps the chosen part of the timeline, and every allocation", async (name, kernels, ranges) => {
  const tables = await gpuTables(name);
  expect(kernelCounts(tables)).toEqual(kernels);
  expect(totalCounts(tables, "kernel")).toEqual(kernels);
  expect(tables.nvtx_ranges.map((range) => range.name)).toEqual(ranges);
  expect(tables.gpu_allocations).toHaveLength(2);
  const [span, ...others] = tables.gpu_spans;
  expect(others).toEqual([]);
  expect(tables.gpu_calls.filter(({ start_ns }) => start_ns < span!.start_ns || start_ns > span!.end_ns)).toEqual([]);
  expect(warningCodes(tables)).toEqual(["cuda-limited"]);
});

test("trivial queries are recorded only when all calls are asked for", async () => {
  const usual = totalCounts(await gpuTables("ranges"), "call");
  const all = totalCounts(await gpuTables("all_calls"), "call");
  expect(all).toMatchObject(usual);
  expect([usual.cuDeviceGetAttribute, all.cuDeviceGetAttribute! > 0]).toEqual([undefined, true]);
});

test("patterns choose kernels and calls, and leave copies whole", async () => {
  const tables = await gpuTables("filtered");
  expect(kernelCounts(tables)).toEqual({ [SOLVE]: 3 });
  expect(totalCounts(tables, "call")).toEqual({ cudaMalloc: 2 });
  expect(tables.gpu_copies.filter((copy) => copy.stack_id && copy.target_allocation_id)).toHaveLength(11);
  expect(tables.gpu_recordings).toMatchObject([{ all_kernels: false }]);
  expect(warningCodes(tables)).toEqual(["cuda-filtered"]);
});
