import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { type GpuQuery, inScope, type OfProcess, PLACE, PROCESS, places, ranked } from "./scope.ts";

/** What unified memory did in one block over the whole run. Without an `allocationId`: in variables and unknown blocks. */
export interface ManagedBlock extends Place, OfProcess {
  allocationId: number | null;
  size: number | null;
  h2dBytes: number;
  d2hBytes: number;
  d2dBytes: number;
  /** The migrations of all directions. */
  bytes: number;
  timeNs: number;
  cpuFaults: number;
  /** Groups of faults, and the time that the driver took to serve them, migrations included. */
  gpuFaults: number;
  gpuFaultNs: number;
  thrashingCount: number;
  throttlingCount: number;
}

export const IS_MIGRATION = "IN ('h2d', 'd2h', 'd2d')";

export function managedBlocks(selection: Selection, query: GpuQuery = {}): Promise<ManagedBlock[]> {
  const sum = (column: string, names: string): string => `coalesce(sum(t.${column}) FILTER (name ${names}), 0)`;
  const sql = `
    SELECT ${PLACE}, ${PROCESS}, allocation_id AS "allocationId", any_value(a.bytes) AS size,
      ${["h2d", "d2h", "d2d"].map((name) => `${sum("bytes", `= '${name}'`)} AS "${name}Bytes"`)},
      ${sum("bytes", IS_MIGRATION)} AS bytes, ${sum("time_ns", IS_MIGRATION)} AS "timeNs",
      ${sum("count", "= 'cpu-fault'")} AS "cpuFaults", ${sum("count", "= 'gpu-fault'")} AS "gpuFaults",
      ${sum("time_ns", "= 'gpu-fault'")} AS "gpuFaultNs", ${sum("count", "= 'thrashing'")} AS "thrashingCount",
      ${sum("count", "= 'throttling'")} AS "throttlingCount"
    FROM ${inScope(selection, "gpu_totals")} t JOIN selected_processes USING (process_id)
    LEFT JOIN gpu_allocations a USING (process_id, allocation_id)
    LEFT JOIN ${places(query.blame)} p ON p.stack_id = a.stack_id
    WHERE t.kind = 'managed' GROUP BY process_id, allocation_id`;
  return ranked(selection, sql, query, "bytes");
}
