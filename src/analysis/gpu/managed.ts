import { number, type Result, typed } from "../../profile/typed-sql.ts";
import { PLACE } from "../place.ts";
import type { Selection } from "../selection.ts";
import { type GpuQuery, inScope, PROCESS, places, ranked } from "./scope.ts";

export const IS_MIGRATION = "IN ('h2d', 'd2h', 'd2d')";

const sum = (column: string, names: string): string => `coalesce(sum(t.${column}) FILTER (name ${names}), 0)`;

/** What unified memory did in one block over the whole run. Without an `allocationId`: in variables and unknown blocks. */
const MANAGED_BLOCK = {
  ...PLACE,
  ...PROCESS,
  allocationId: number().orNull,
  size: number("any_value(a.bytes)").orNull,
  h2dBytes: number(sum("bytes", "= 'h2d'")),
  d2hBytes: number(sum("bytes", "= 'd2h'")),
  d2dBytes: number(sum("bytes", "= 'd2d'")),
  /** The migrations of all directions. */
  bytes: number(sum("bytes", IS_MIGRATION)),
  timeNs: number(sum("time_ns", IS_MIGRATION)),
  cpuFaults: number(sum("count", "= 'cpu-fault'")),
  /** Groups of faults, and the time that the driver took to serve them, migrations included. */
  gpuFaults: number(sum("count", "= 'gpu-fault'")),
  gpuFaultNs: number(sum("time_ns", "= 'gpu-fault'")),
  thrashingCount: number(sum("count", "= 'thrashing'")),
  throttlingCount: number(sum("count", "= 'throttling'")),
};
export type ManagedBlock = Result<typeof MANAGED_BLOCK>;

export function managedBlocks(selection: Selection, query: GpuQuery = {}): Promise<ManagedBlock[]> {
  const sql = typed`
    SELECT ${MANAGED_BLOCK} FROM ${inScope(selection, "gpu_totals")} t JOIN selected_processes USING (process_id)
    LEFT JOIN gpu_allocations a USING (process_id, allocation_id)
    LEFT JOIN ${places(query.blame)} p ON p.stack_id = a.stack_id
    WHERE t.kind = 'managed' GROUP BY process_id, allocation_id`;
  return ranked(selection, sql, query, "bytes");
}
