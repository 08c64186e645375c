/** Kernels and calls over the whole run. */

import type { Selection } from "../selection.ts";
import { type GpuQuery, inScope, ofProcesses, ranked, TIMED, type Timed } from "./scope.ts";

interface Named extends Timed {
  name: string;
  /** Of the time of all rows. */
  timeShare: number | null;
}

/** The launch and its resources are those of the longest run that was kept, and null if none was. */
export interface Kernel extends Named {
  maxNs: number | null;
  grid: number[] | null;
  block: number[] | null;
  registers: number | null;
  sharedBytes: number | null;
  localBytes: number | null;
}

export interface Call extends Named {
  kind: (typeof CALL_KINDS)[number][0] | "other";
}

/** `timeNs` is the host's. The rest is what the GPU did for it. */
export interface LibraryCall extends Named {
  kernelCount: number;
  kernelNs: number;
  copiedBytes: number;
  /** Of the calls that were kept. */
  allocatedBytes: number;
}

/** The first pattern that matches a call's name gives its kind. */
const CALL_KINDS = [
  ["wait", "Synchronize"],
  ["launch", "Launch"],
  ["copy", "Memcpy|Memset|MemPrefetch"],
  ["memory", "Malloc|Alloc|Free|Host(Unr|R)egister|Mem(Create|Release|Map|Unmap|SetAccess)|Array(3D)?(Create|Destroy)"],
] as const;

const NAMED = `${TIMED}, sum(time_ns) / nullif(sum(sum(time_ns)) OVER (), 0) AS "timeShare"`;

export function kernels(selection: Selection, query: GpuQuery = {}): Promise<Kernel[]> {
  const longest = (value: string): string => `arg_max_null(${value}, end_ns - start_ns)`;
  const triple = (name: string): string => `[${["x", "y", "z"].map((axis) => longest(`${name}_${axis}`))}] AS ${name}`;
  const sql = `
    SELECT coalesce(name, '(unknown)') AS name, t.* EXCLUDE (kernel_id), e.* EXCLUDE (kernel_id)
    FROM (SELECT kernel_id, ${NAMED} FROM ${inScope(selection, "gpu_totals")} WHERE kind = 'kernel' GROUP BY 1) t
    LEFT JOIN (SELECT kernel_id, min(name) AS name FROM gpu_kernel_names GROUP BY 1) USING (kernel_id)
    LEFT JOIN (
      SELECT kernel_id, max(end_ns - start_ns) AS "maxNs", ${triple("grid")}, ${triple("block")},
        ${longest("registers")} AS registers, ${longest("local_bytes")} AS "localBytes",
        ${longest("static_shared_bytes + coalesce(dynamic_shared_bytes, 0)")} AS "sharedBytes"
      FROM ${inScope(selection, "gpu_kernels")} GROUP BY 1) e USING (kernel_id)`;
  return ranked(selection, sql, query, "timeNs");
}

/** The host's time in the runtime and driver. A blocking copy or free includes its wait for earlier work. */
export function calls(selection: Selection, query: GpuQuery = {}): Promise<Call[]> {
  const kinds = CALL_KINDS.map(([kind, pattern]) => `WHEN regexp_matches(name, '${pattern}') THEN '${kind}'`);
  const sql = `SELECT name, CASE ${kinds.join(" ")} ELSE 'other' END AS kind, ${NAMED}
    FROM ${ofProcesses("gpu_totals")} t WHERE t.kind = 'call' GROUP BY name`;
  return ranked(selection, sql, query, "timeNs");
}

export function libraryCalls(selection: Selection, query: GpuQuery = {}): Promise<LibraryCall[]> {
  const totals = inScope(selection, "gpu_totals");
  const sql = `
    SELECT own.*, ${["kernelCount", "kernelNs", "copiedBytes", "allocatedBytes"].map((name) => `coalesce(${name}, 0) AS "${name}"`)}
    FROM (SELECT name, ${NAMED} FROM ${totals} WHERE kind = 'library-call' GROUP BY name) own
    LEFT JOIN (
      SELECT library_function AS name, sum(count) FILTER (kind = 'kernel') AS kernelCount,
        sum(time_ns) FILTER (kind = 'kernel') AS kernelNs, sum(bytes) FILTER (kind = 'copy') AS copiedBytes
      FROM ${totals} GROUP BY 1) USING (name)
    LEFT JOIN (
      SELECT name, sum(bytes) AS allocatedBytes
      FROM ${inScope(selection, "gpu_allocations")} JOIN gpu_library_calls USING (process_id, library_call_id)
      GROUP BY 1) USING (name)`;
  return ranked(selection, sql, query, "timeNs");
}
