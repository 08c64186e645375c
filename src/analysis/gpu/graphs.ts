import { number, numbers, type Result, text, typed } from "../../profile/typed-sql.ts";
import { PLACE } from "../place.ts";
import type { Selection } from "../selection.ts";
import { byCallId, type GpuQuery, inScope, ofProcesses, PROCESS, places, ranked } from "./scope.ts";

const orZero = (name: string): string => `coalesce(any_value(${name}), 0)`;

function graphWork(selection: Selection): string {
  const parts = [
    ["gpu_kernels", "'kernel' AS work, kernel_id, 0 AS bytes"],
    ["gpu_copies", "'copy', NULL, bytes"],
    ["gpu_memsets", "'memset', NULL, bytes"],
  ].map(
    ([table, columns]) =>
      `SELECT process_id, call_id, node_id, end_ns - start_ns AS time_ns, ${columns} FROM ${inScope(selection, table!)}`,
  );
  return `(${parts.join(" UNION ALL ")})`;
}

/** An executable graph, and what its launches ran, in the events that were kept. Its place is where it was instantiated. */
const GRAPH = {
  ...PLACE,
  ...PROCESS,
  graphId: number(),
  range: text(`min("range")`).orNull,
  /** Its launches, and the host's time in them. */
  ...numbers(["count", "launchNs"], orZero),
  /** How many of its nodes gave the GPU work, and the GPU's time in that. */
  ...numbers(["nodeCount", "timeNs"], orZero),
  ...numbers(["kernelCount", "copyCount", "memsetCount"], orZero),
};
export type Graph = Result<typeof GRAPH>;

export function graphs(selection: Selection, query: GpuQuery = {}): Promise<Graph[]> {
  const launches = ofProcesses("gpu_graph_launches");
  const sql = typed`
    WITH launched AS (
      SELECT process_id, graph_id, count(*) AS count, sum(end_ns - start_ns) AS launch_ns FROM ${launches} GROUP BY ALL
    ), ran AS (
      SELECT process_id, graph_id, count(DISTINCT node_id) AS node_count, sum(time_ns) AS time_ns,
        ${["kernel", "copy", "memset"].map((work) => `count(*) FILTER (work = '${work}') AS ${work}_count`)}
      FROM ${graphWork(selection)} JOIN ${byCallId(launches)} USING (process_id, call_id) GROUP BY ALL)
    SELECT ${GRAPH}
    FROM (FROM ${ofProcesses("gpu_graphs")} WHERE kind = 'executable') FULL JOIN launched USING (process_id, graph_id)
    LEFT JOIN ran USING (process_id, graph_id) JOIN selected_processes USING (process_id)
    LEFT JOIN ${places(query.blame)} USING (stack_id) GROUP BY process_id, graph_id`;
  return ranked(selection, sql, query, "timeNs");
}

/** Its place is that of the call that made it. */
const GRAPH_NODE = {
  ...PLACE,
  ...PROCESS,
  graphId: number("min(graph_id)"),
  nodeId: number(),
  kind: text("min(kind)"),
  /** The kernel that it ran, or else the call that made it. */
  name: text("coalesce(min(k.name), min(call_name))").orNull,
  /** Null for a kind whose runs leave no record, such as a free or an event. */
  count: number("coalesce(any_value(count), if(min(kind) IN ('kernel', 'copy', 'memset', 'allocate'), 0, NULL))")
    .orNull,
  ...numbers(["bytes", "timeNs"], orZero),
};
export type GraphNode = Result<typeof GRAPH_NODE>;

export function graphNodes(selection: Selection, query: GpuQuery = {}): Promise<GraphNode[]> {
  const sql = typed`
    WITH ran AS (
      SELECT process_id, node_id, min(kernel_id) AS kernel_id, count(*) AS count, sum(bytes) AS bytes,
        sum(time_ns) AS time_ns
      FROM (FROM ${graphWork(selection)} UNION ALL BY NAME SELECT process_id, node_id, bytes FROM gpu_allocations)
      WHERE node_id IS NOT NULL GROUP BY ALL)
    SELECT ${GRAPH_NODE}
    FROM gpu_graph_nodes JOIN selected_processes USING (process_id) LEFT JOIN ran USING (process_id, node_id)
    LEFT JOIN gpu_kernel_names k USING (kernel_id) LEFT JOIN ${places(query.blame)} USING (stack_id)
    GROUP BY process_id, node_id`;
  return ranked(selection, sql, query, "timeNs");
}
