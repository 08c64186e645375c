import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import {
  byCallId,
  type GpuQuery,
  inScope,
  type OfProcess,
  ofProcesses,
  PLACE,
  PROCESS,
  places,
  ranked,
} from "./scope.ts";

/** An executable graph, and what its launches ran, in the events that were kept. Its place is where it was instantiated. */
export interface Graph extends Place, OfProcess {
  graphId: number;
  range: string | null;
  /** Its launches, and the host's time in them. */
  count: number;
  launchNs: number;
  /** How many of its nodes gave the GPU work, and the GPU's time in that. */
  nodeCount: number;
  timeNs: number;
  kernelCount: number;
  copyCount: number;
  memsetCount: number;
}

/** Its place is that of the call that made it. */
export interface GraphNode extends Place, OfProcess {
  graphId: number;
  nodeId: number;
  kind: string;
  /** The kernel that it ran, or else the call that made it. */
  name: string | null;
  /** Null for a kind whose runs leave no record, such as a free or an event. */
  count: number | null;
  bytes: number;
  timeNs: number;
}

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

export function graphs(selection: Selection, query: GpuQuery = {}): Promise<Graph[]> {
  const launches = ofProcesses("gpu_graph_launches");
  const figures = ["count", "launchNs", "nodeCount", "timeNs", "kernelCount", "copyCount", "memsetCount"];
  const sql = `
    WITH launched AS (
      SELECT process_id, graph_id, count(*) AS count, sum(end_ns - start_ns) AS launchNs FROM ${launches} GROUP BY ALL
    ), ran AS (
      SELECT process_id, graph_id, count(DISTINCT node_id) AS nodeCount, sum(time_ns) AS timeNs,
        ${["kernel", "copy", "memset"].map((work) => `count(*) FILTER (work = '${work}') AS ${work}Count`)}
      FROM ${graphWork(selection)} JOIN ${byCallId(launches)} USING (process_id, call_id) GROUP BY ALL)
    SELECT ${PLACE}, ${PROCESS}, graph_id AS "graphId", min("range") AS "range",
      ${figures.map((name) => `coalesce(any_value(${name}), 0) AS "${name}"`)}
    FROM (FROM ${ofProcesses("gpu_graphs")} WHERE kind = 'executable') FULL JOIN launched USING (process_id, graph_id)
    LEFT JOIN ran USING (process_id, graph_id) JOIN selected_processes USING (process_id)
    LEFT JOIN ${places(query.blame)} USING (stack_id) GROUP BY process_id, graph_id`;
  return ranked(selection, sql, query, "timeNs");
}

export function graphNodes(selection: Selection, query: GpuQuery = {}): Promise<GraphNode[]> {
  const sql = `
    WITH ran AS (
      SELECT process_id, node_id, min(kernel_id) AS kernel_id, count(*) AS count, sum(bytes) AS bytes,
        sum(time_ns) AS timeNs
      FROM (FROM ${graphWork(selection)} UNION ALL BY NAME SELECT process_id, node_id, bytes FROM gpu_allocations)
      WHERE node_id IS NOT NULL GROUP BY ALL)
    SELECT ${PLACE}, ${PROCESS}, min(graph_id) AS "graphId", node_id AS "nodeId", min(kind) AS kind,
      coalesce(min(k.name), min(call_name)) AS name,
      coalesce(any_value(count), if(min(kind) IN ('kernel', 'copy', 'memset', 'allocate'), 0, NULL)) AS count,
      ${["bytes", "timeNs"].map((name) => `coalesce(any_value(${name}), 0) AS "${name}"`)}
    FROM gpu_graph_nodes JOIN selected_processes USING (process_id) LEFT JOIN ran USING (process_id, node_id)
    LEFT JOIN gpu_kernel_names k USING (kernel_id) LEFT JOIN ${places(query.blame)} USING (stack_id)
    GROUP BY process_id, node_id`;
  return ranked(selection, sql, query, "timeNs");
}
