import type { Space } from "../../profile/spaces.ts";
import { type Scope, sameGauge } from "../selection.ts";

export interface ThreadRow {
  host: string;
  pid: number;
  /** Its number in its process, from 1. */
  thread: number;
  tid: number;
  name: string;
  count: number;
  bytes: number;
  freedCount: number;
  freedBytes: number;
  atPeakBytes: number;
  leakedBytes: number;
  /** Calls by allocation function, in all spaces. */
  calls: Record<string, number>;
  /** Estimated from a sample of calls. */
  allocatorNs: number;
  stackBytes: number;
  /** False where stackBytes is the deepest stack that allocated, and so a lower bound. */
  stackExact: boolean;
  startNs: number;
  endNs: number | null;
}

/** Blocks count for the thread that allocated them. Largest share of the peak first. */
export async function threadRows(selection: Scope, space: Space): Promise<ThreadRow[]> {
  const total = (expression: string): string => `coalesce(${expression}, 0)`;
  const rows = await selection.database.rows<Omit<ThreadRow, "calls"> & { calls: [string, number][] | null }>(
    `WITH totals AS (
       SELECT t.process_id, thread, sum(count) AS count, sum(bytes) AS bytes, sum(freed_count) AS freed_count,
         sum(freed_bytes) AS freed_bytes, sum(at_peak_bytes) FILTER (largest) AS at_peak_bytes
       FROM thread_totals t JOIN selected_peaks g ON ${sameGauge("t", "g")} WHERE t.space = $space GROUP BY ALL
     ), calls AS (
       SELECT process_id, thread, list([function, count::VARCHAR] ORDER BY count DESC, function) AS calls
       FROM thread_calls WHERE count > 0 GROUP BY ALL
     )
     SELECT host, pid, thread, tid, name, ${total("count")} AS count, ${total("bytes")} AS bytes,
       ${total("at_peak_bytes")} AS "atPeakBytes", ${total("bytes - freed_bytes")} AS "leakedBytes",
       ${total("freed_count")} AS "freedCount", ${total("freed_bytes")} AS "freedBytes", calls,
       allocator_ns AS "allocatorNs", stack_bytes AS "stackBytes", stack_exact AS "stackExact",
       t.start_ns AS "startNs", t.end_ns AS "endNs"
     FROM threads t JOIN selected_processes USING (process_id)
     LEFT JOIN totals USING (process_id, thread) LEFT JOIN calls USING (process_id, thread)
     ORDER BY "atPeakBytes" DESC, 7 DESC, pid, thread`,
    { space },
  );
  return rows.map((row) => ({
    ...row,
    calls: Object.fromEntries((row.calls ?? []).map(([name, count]) => [name, Number(count)])),
  }));
}
