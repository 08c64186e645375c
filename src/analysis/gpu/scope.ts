/** The GPU's tables as a selection sees them. */

import type { Blame } from "../blame/blame.ts";
import type { Selection } from "../selection.ts";

/** Works a thing out at most once for a selection, such as a temporary table that several questions read. */
export function perSelection<T>(compute: (selection: Selection) => Promise<T>): (selection: Selection) => Promise<T> {
  const results = new WeakMap<Selection, Promise<T>>();
  return (selection) => {
    if (!results.has(selection)) results.set(selection, compute(selection));
    return results.get(selection)!;
  };
}

/** A table's rows of the selected processes, on any device. */
export function ofProcesses(table: string): string {
  return `(FROM ${table} SEMI JOIN selected_processes USING (process_id))`;
}

/** An SQL condition on `device`. What belongs to no device, such as a call, stays in. */
export function onDevice({ options }: Selection): string {
  return options.device === undefined ? "true" : `coalesce(device = ${Number(options.device)}, true)`;
}

/** A table's rows of the selected processes and device. */
export function inScope(selection: Selection, table: string): string {
  return `(FROM ${ofProcesses(table)} WHERE ${onDevice(selection)})`;
}

/**
 * The rows of a table that their `call_id` names. Join this on that id, never the table: CUPTI can give thousands of
 * calls one id, and each of their events would then meet each of the calls.
 */
export function byCallId(table: string): string {
  return `(FROM ${table} ANTI JOIN (
    SELECT process_id, call_id FROM ${table} GROUP BY ALL HAVING count(*) > 1) USING (process_id, call_id))`;
}

/** The line that each `stack_id` is blamed on. Join it from the left, since not all work has a stack. */
export function places(blame: Blame = "user"): string {
  return `(
    SELECT stack_id, line_id, function, file, line, module, l.kind AS frame_kind, through_library,
      in_user_code AND NOT in_setup AS is_users
    FROM blame b JOIN locations l ON l.location = b.${blame}_location WHERE on_gpu)`;
}

/** A `Place`, for rows that are grouped by `line_id`. */
export const PLACE = ["function", "file", "line", "module"].map((name) => `min(${name}) AS ${name}`).join(", ");

/** What the selected processes recorded of the GPU. */
export interface Recorded {
  timeline: boolean;
  allocations: boolean;
  /** The rolling window dropped events. */
  isPartial: boolean;
}

export const recorded = perSelection(async ({ database }): Promise<Recorded> => {
  const [row] = await database.rows<Recorded>(`
    SELECT EXISTS (FROM ${ofProcesses("gpu_recordings")} WHERE timeline) AS timeline,
      EXISTS (FROM ${ofProcesses("gpu_allocations")}) AS allocations,
      EXISTS (FROM ${ofProcesses("gpu_recordings")} WHERE evicted_count > 0) AS "isPartial"`);
  return row!;
});

/** What every table of the GPU takes. */
export interface GpuQuery {
  blame?: Blame;
  /** The figure to order by, largest first. */
  sort?: string;
  /** 0 for all rows. */
  limit?: number;
}

/** The rows of a query in the order asked for. */
export function ranked<T>(
  { database }: Selection,
  sql: string,
  query: GpuQuery,
  usual: keyof T & string,
): Promise<T[]> {
  const sort = (query.sort ?? usual).replaceAll('"', '""');
  return database.rows(
    `FROM (${sql}) AS t ORDER BY t."${sort}" DESC NULLS LAST, t ${query.limit ? `LIMIT ${Number(query.limit)}` : ""}`,
  );
}

/** Names a row's process. It needs `selected_processes` joined, and rows that are grouped by process. */
export const PROCESS = `process_id AS "processId", any_value(host) AS host, any_value(pid) AS pid, any_value(rank) AS rank`;

export interface OfProcess {
  processId: number;
  host: string;
  pid: number;
  rank: number | null;
}

/** The sums of rows of `gpu_totals`. */
export const TIMED = `sum(count) AS count, sum(time_ns) AS "timeNs", sum(time_ns) / nullif(sum(count), 0) AS "meanNs"`;

export interface Timed {
  count: number;
  timeNs: number;
  meanNs: number;
}
