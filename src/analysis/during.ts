/**
 * Lets the analyses of the GPU's work and of NUMA answer for an interval. A temporary view hides the table of its name
 * from this connection, so for as long as these stand, the profile seems to hold only what happened then.
 */
import type { Selection } from "./selection.ts";
import type { Window } from "./window.ts";

type Interval = Pick<Window, "fromNs" | "toNs">;

const whole = (table: string): string => `memory.main.${table}`;
const GPU_EVENTS = [
  "gpu_kernels",
  "gpu_copies",
  "gpu_memsets",
  "gpu_calls",
  "gpu_library_calls",
  "gpu_managed_events",
  "gpu_graph_launches",
];

const TIMED = "1::BIGINT AS count, end_ns - start_ns AS time_ns";
const work = (table: string, columns: string): string => `
  SELECT process_id, device, stream, stack_id, "range", library_function, ${TIMED}, ${columns} FROM ${table}
  LEFT JOIN (SELECT process_id, library_call_id, name AS library_function FROM ${whole("gpu_library_calls")})
    USING (process_id, library_call_id)`;

/** A row for each event, since the rows of `gpu_totals` are always summed. */
const GPU_TOTALS = [
  `FROM ${whole("gpu_totals")} WHERE false`,
  work("gpu_kernels", "'kernel' AS kind, kernel_id, 0 AS bytes"),
  work("gpu_memsets", "'memset' AS kind, bytes"),
  work(
    "gpu_copies",
    "'copy' AS kind, direction AS name, source_kind, target_kind, bytes, if(bytes = 0, 0, 1::BIGINT << (length(bin(bytes)) - 1)) AS min_bytes",
  ),
  `SELECT process_id, 'call' AS kind, name, 0 AS bytes, ${TIMED} FROM gpu_calls`,
  `SELECT process_id, 'library-call' AS kind, name, 0 AS bytes, ${TIMED} FROM gpu_library_calls`,
  `SELECT process_id, 'managed' AS kind, kind AS name, device, allocation_id, count, bytes, end_ns - start_ns AS time_ns
   FROM gpu_managed_events`,
].join(" UNION ALL BY NAME ");

const endsOf = ({ fromNs, toNs }: Interval): number[] => [Math.round(fromNs ?? -1), Math.round(toNs)];

/** An SQL condition on an event of the GPU. */
export function beganIn(window: Interval): string {
  const [from, to] = endsOf(window);
  return `start_ns > ${from} AND start_ns <= ${to}`;
}

function viewsOf(window: Interval): Record<string, string> {
  const [from, to] = endsOf(window);
  const summed = (table: string, key: string, column: string): string => `(
    SELECT process_id, ${key}, sum(${column})::BIGINT AS part FROM ${table} WHERE end_ns > ${from} AND start_ns <= ${to} GROUP BY ALL)`;
  return {
    ...Object.fromEntries(GPU_EVENTS.map((table) => [table, `FROM ${whole(table)} WHERE ${beganIn(window)}`])),
    gpu_totals: GPU_TOTALS,
    gpu_graphs: `FROM ${whole("gpu_graphs")} SEMI JOIN gpu_graph_launches USING (process_id, graph_id)`,
    numa_accesses: `SELECT a.* REPLACE (part AS count)
      FROM ${whole("numa_accesses")} a JOIN ${summed("numa_access_history", "access", "count")} USING (process_id, access)`,
    // Where the pages that were reached had their first touch is of interest, however long ago that was.
    numa_touches: `SELECT t.* REPLACE (coalesce(part, 0) AS bytes)
      FROM ${whole("numa_touches")} t LEFT JOIN ${summed("numa_touch_history", "touch", "bytes")} USING (process_id, touch)
      WHERE part NOTNULL OR (t.process_id, t.touch) IN (SELECT (process_id, touch) FROM numa_accesses WHERE touch NOTNULL)`,
    numa_bindings: `FROM ${whole("numa_bindings")} WHERE time_ns <= ${to}`,
  };
}

export async function during<T>(
  selection: Selection,
  window: Interval,
  ask: (selection: Selection) => Promise<T>,
): Promise<T> {
  const views = Object.entries(viewsOf(window));
  try {
    await selection.database.run(views.map(([name, sql]) => `CREATE TEMP VIEW ${name} AS ${sql}`).join(";\n"));
    return await ask(selection);
  } finally {
    await selection.database.run(views.map(([name]) => `DROP VIEW IF EXISTS temp.main.${name}`).join(";\n"));
  }
}
