import { expect } from "vitest";

type Query = (sql: string) => Promise<Record<string, number>[]>;

/** The tables are kept apart in the collector, and must tell one story. A kill may cut one call of each thread short. */
export async function expectConsistent(query: Query, killedThreads = 0) {
  const sum = (column: string, table: string) => `(SELECT coalesce(sum(${column}), 0) FROM ${table})`;
  const highest = "(SELECT max(high_bytes) AS bytes FROM levels GROUP BY process_id, space)";
  const [sums] = await query(
    `SELECT ${sum("count", "sites")} AS sites, ${sum("count", "site_history")} AS history,
       ${sum("count", "sizes")} AS sizes, ${sum("count", "thread_totals")} AS threads,
       ${sum("count", "size_history")} AS size_history, ${sum("count", "thread_history")} AS thread_history,
       ${sum("count", "thread_calls")} AS calls, ${sum("count", "thread_call_history")} AS call_history,
       ${sum("count", "size_lifetimes")} AS lifetimes, ${sum("count", "lifetime_history")} AS lifetime_history,
       ${sum("grow_count", "resizes")} AS growths, ${sum("grow_count", "resize_history")} AS resize_history,
       ${sum("at_peak_bytes", "sites")} AS at_peak, ${sum("peak_bytes", "peaks")} AS peak,
       ${sum("bytes", highest)} AS highest,
       (SELECT count(*) FROM sites WHERE freed_bytes > bytes OR at_peak_bytes < 0) AS impossible`,
  );
  expect(sums).toMatchObject({ history: sums.sites, threads: sums.sites, at_peak: sums.peak, impossible: 0 });
  expect(sums).toMatchObject({
    size_history: sums.sizes,
    thread_history: sums.threads,
    call_history: sums.calls,
    lifetime_history: sums.lifetimes,
    resize_history: sums.growths,
  });
  expect(sums.highest).toBe(sums.peak);
  expect(Math.abs(sums.sizes - sums.sites)).toBeLessThanOrEqual(killedThreads);
}
