import { expect, test } from "vitest";
import { gpuTables, recordingOf } from "./fixtures.ts";
import { inOrder, kernelCounts, madeBy, siteOf, tally } from "./rows.ts";

test("graphs know their origins, and each node the call that made it", async () => {
  const tables = await gpuTables("graphs");
  expect(tables.gpu_graph_nodes.map((node) => [node.kind, node.call_name, siteOf(tables, node.stack_id)])).toEqual([
    ["allocate", "cudaMallocAsync", "captured_scratch"],
    ["copy", "cudaMemcpyAsync", "captured_upload"],
    ["kernel", "cudaLaunchKernel", "by_capture"],
    ["free", "cudaFreeAsync", "by_capture"],
    ["copy", "cudaGraphAddMemcpyNode1D", "by_hand"],
    ["memset", "cudaGraphAddMemsetNode", "nested_clone"],
    ["graph", "cudaGraphAddChildGraphNode", "nested_clone"],
  ]);
  const ids = tables.gpu_graphs.map(({ graph_id }) => graph_id);
  expect(tables.gpu_graphs.map((graph) => `${graph.kind} ${ids.indexOf(graph.source_graph_id!)}`)).toEqual([
    ...["graph -1", "executable 0", "graph -1", "executable 2"],
    ...["graph -1", "graph -1", "graph 5", "executable 6"],
  ]);
  expect(tally(tables.gpu_graph_launches, ({ graph_id }) => ids.indexOf(graph_id))).toEqual({ 1: 3, 3: 3, 7: 1 });
});

test("a graph's copies have the pointers and blocks of each launch", async () => {
  const tables = await gpuTables("graphs");
  const scratch = madeBy(tables, tables.gpu_allocations, "captured_scratch").map(({ allocation_id }) => allocation_id);
  expect(madeBy(tables, tables.gpu_copies, "captured_upload").map((copy) => copy.target_allocation_id)).toEqual(
    scratch,
  );
  const base = inOrder(tables.gpu_allocations)[0]!.address!;
  const offsets = madeBy(tables, tables.gpu_copies, "by_hand").map(({ source_address: at }) => at && at - base);
  expect(offsets).toEqual([0, 8192, tables.gpu_recordings[0]!.cupti_version! >= 13000 ? 16384 : null]);
});

test("the work of child graphs runs as the nodes that the program made", async () => {
  const tables = await gpuTables("child_graphs");
  expect(recordingOf("child_graphs").status).toBe(0);
  expect(kernelCounts(tables)).toEqual({ outer: 4, middle: 4, inner: 8, last: 4 });
  const nodeOf = ({ node_id }: { node_id: number | null }) =>
    tables.gpu_graph_nodes.find((node) => node.node_id === node_id);
  expect(tally(tables.gpu_kernels, (kernel) => nodeOf(kernel)?.call_name)).toEqual({ cudaGraphAddKernelNode: 20 });
  expect(Object.values(tally(tables.gpu_kernels, (kernel) => `${kernel.kernel_id} ${kernel.node_id}`))).toEqual([
    4, 4, 4, 4, 4,
  ]);
  expect(tally(tables.gpu_copies, (copy) => siteOf(tables, nodeOf(copy)?.stack_id ?? null))).toEqual({
    download_from: 8,
  });
});

test("a graph that is a child twice has each twin's own pointers, through every kind of update", async () => {
  const tables = await gpuTables("child_graphs");
  const base = inOrder(tables.gpu_allocations)[0]!.address!;
  const offsets = inOrder(tables.gpu_copies).map(({ source_address: at }) => at && at - base);
  const updated = tables.gpu_recordings[0]!.cupti_version! >= 13000 ? [0, 12288, 0, 16384] : [null, null, null, null];
  expect(offsets).toEqual([0, 4096, 0, 8192, ...updated]);
});
