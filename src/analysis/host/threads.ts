import type { Space } from "../../profile/spaces.ts";
import { flag, nested, number, type Result, stored, typed } from "../../profile/typed-sql.ts";
import { type Scope, sameGauge } from "../selection.ts";

const THREAD = {
  ...stored("processes", "host", "pid"),
  /** Its number in its process, from 1. */
  thread: number(),
  ...stored("threads", "tid", "name"),
  count: number("coalesce(count, 0)"),
  bytes: number("coalesce(bytes, 0)"),
  atPeakBytes: number("coalesce(at_peak_bytes, 0)"),
  leakedBytes: number("coalesce(bytes - freed_bytes, 0)"),
  freedCount: number("coalesce(freed_count, 0)"),
  freedBytes: number("coalesce(freed_bytes, 0)"),
  /** Calls by allocation function, in all spaces. */
  calls: nested<[string, string][]>().orNull,
  /** Estimated from a sample of calls. */
  allocatorNs: number(),
  stackBytes: number(),
  /** False where stackBytes is the deepest stack that allocated, and so a lower bound. */
  stackExact: flag(),
  startNs: number("t.start_ns"),
  endNs: number("t.end_ns").orNull,
};
export type ThreadRow = Omit<Result<typeof THREAD>, "calls"> & { calls: Record<string, number> };

/** Blocks count for the thread that allocated them. Largest share of the peak first. */
export async function threadRows(selection: Scope, space: Space): Promise<ThreadRow[]> {
  const rows = await selection.database.select(
    typed`WITH totals AS (
       SELECT t.process_id, thread, sum(count) AS count, sum(bytes) AS bytes, sum(freed_count) AS freed_count,
         sum(freed_bytes) AS freed_bytes, sum(at_peak_bytes) FILTER (largest) AS at_peak_bytes
       FROM thread_totals t JOIN selected_peaks g ON ${sameGauge("t", "g")} WHERE t.space = $space GROUP BY ALL
     ), calls AS (
       SELECT process_id, thread, list([function, count::VARCHAR] ORDER BY count DESC, function) AS calls
       FROM thread_calls WHERE count > 0 GROUP BY ALL
     )
     SELECT ${THREAD} FROM threads t JOIN selected_processes USING (process_id)
     LEFT JOIN totals USING (process_id, thread) LEFT JOIN calls USING (process_id, thread)
     ORDER BY "atPeakBytes" DESC, 7 DESC, pid, thread`,
    { space },
  );
  return rows.map((row) => ({
    ...row,
    calls: Object.fromEntries((row.calls ?? []).map(([name, count]) => [name, Number(count)])),
  }));
}
