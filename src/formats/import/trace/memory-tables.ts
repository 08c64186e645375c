/** From allocations and frees, one by one, to the tables that the collectors sum inside a program. */

import { DRIVER_SPACES } from "../../../profile/spaces.ts";
import { sqlList } from "../../../profile/sql.ts";
import { GAUGE, type Placeholders, STEP_END } from "./lifetimes.ts";
import type { TableStore } from "./table-store.ts";

const FLOW = ["count", "bytes", "freed_count", "freed_bytes"].map((name) => `sum(${name}) AS ${name}`).join(", ");

/** The power of two at or below a number, or 0. */
export const sizeClass = (column: string): string => `if(${column} = 0, 0, 1::BIGINT << (length(bin(${column})) - 1))`;

const FAILURES = `
  SELECT process_id, site, count(*) AS count, min(f.time_ns) AS first_ns, max(bytes) AS max_bytes,
    arg_min(coalesce(live_bytes, 0), f.step) AS live_bytes
  FROM refusals f ASOF LEFT JOIN totals t ON t.gauge = f.gauge AND t.step <= f.step GROUP BY ALL`;

const SITES = `
  WITH flowed AS (
    SELECT gauge, site, ${FLOW}, sum(bytes - freed_bytes) FILTER (step <= peak_step) AS at_peak, max(live) AS own_peak,
      min(time_ns) AS first_ns, max(time_ns) AS last_ns
    FROM (SELECT *, sum(bytes - freed_bytes) OVER (PARTITION BY gauge, site ORDER BY step) AS live FROM flows)
    JOIN tops USING (gauge) GROUP BY ALL
  ), lived AS (
    SELECT gauge, site, min(bytes) AS min_size, max(bytes) AS max_size, min(end_ns - start_ns) AS min_lifetime_ns,
      max(end_ns - start_ns) AS max_lifetime_ns, sum(end_ns - start_ns) AS lifetime_ns
    FROM site_lives GROUP BY ALL)
  SELECT ${GAUGE}, site, stack_id, phase, coalesce(f.count, 0) AS count, coalesce(bytes, 0) AS bytes,
    coalesce(freed_count, 0) AS freed_count, coalesce(freed_bytes, 0) AS freed_bytes, coalesce(at_peak,
      0) AS at_peak_bytes,
    coalesce(own_peak, 0) AS own_peak_bytes, true AS own_peak_exact, min_size, max_size, min_lifetime_ns,
      max_lifetime_ns,
    coalesce(lifetime_ns, 0) AS total_lifetime_ns, least(f.first_ns, x.first_ns) AS first_ns,
    greatest(last_ns, x.first_ns) AS last_ns, coalesce(x.count, 0) AS failed_count
  FROM site_keys LEFT JOIN flowed f USING (gauge, site) LEFT JOIN lived USING (gauge, site)
  LEFT JOIN failures x USING (process_id, site) WHERE f.count IS NOT NULL OR x.count IS NOT NULL`;

/** A row for each step in which the total changed; before it, after a pause, one that says it stood still. */
const LEVELS = `
  WITH steps AS (
    SELECT gauge, resolution_ns, start_ns, end_ns, ${STEP_END} AS step_end, min(time_ns) AS first_ns,
      max(time_ns) AS time_ns, arg_min(live_bytes - change, step) AS before, arg_max(live_bytes, step) AS live,
      max(live_bytes) AS high
    FROM totals JOIN gauges USING (gauge) JOIN processes USING (process_id) GROUP BY ALL
  ), points AS (
    SELECT gauge, time_ns, live AS live_bytes, greatest(high, before) AS high_bytes FROM steps
    UNION ALL SELECT gauge, first_ns - 1, before, before FROM steps
    QUALIFY first_ns - 1 - lag(time_ns, 1, start_ns) OVER (PARTITION BY gauge ORDER BY step_end) > resolution_ns
    UNION ALL SELECT gauge, end_ns, arg_max(live, step_end), arg_max(live, step_end) FROM steps
    GROUP BY gauge, end_ns HAVING end_ns > max(time_ns))
  FROM points JOIN gauges USING (gauge)`;

/** Needs the tables of `findLifetimes`. */
export async function writeMemoryTables(store: TableStore, placeholders: Placeholders): Promise<void> {
  await store.write("failures", FAILURES);
  await store.write("sites", SITES);
  await store.write(
    "peaks",
    `SELECT ${GAUGE}, coalesce(peak_bytes, 0) AS peak_bytes, coalesce(peak_ns, start_ns) AS peak_ns,
      0 AS peak_error_bytes
     FROM gauges JOIN processes USING (process_id) LEFT JOIN tops USING (gauge) WHERE NOT is_variable`,
  );
  await store.write("levels", LEVELS, "process_id, time_ns");
  await store.write(
    "site_history",
    `SELECT process_id, site, step_end AS time_ns, ${FLOW}
     FROM (SELECT *, ${STEP_END} AS step_end FROM flows JOIN gauges USING (gauge) JOIN processes USING (process_id))
     GROUP BY ALL`,
  );
  await writeBlockTables(store, placeholders);
}

async function writeBlockTables(store: TableStore, { earlier }: Placeholders): Promise<void> {
  await store.write("blocks", "SELECT * REPLACE (coalesce(thread, 0) AS thread) FROM site_lives", "start_ns");
  await store.write(
    "thread_totals",
    `SELECT ${GAUGE}, thread, count(*) AS count, sum(bytes) AS bytes, count(end_step) AS freed_count,
       sum(if(end_step IS NULL, 0, bytes)) AS freed_bytes,
       sum(if(start_step <= peak_step AND coalesce(end_step > peak_step, true), bytes, 0)) AS at_peak_bytes
     FROM site_lives JOIN tops USING (gauge) WHERE thread IS NOT NULL GROUP BY ALL`,
  );
  const counts = (keys: string, source: string): string =>
    `SELECT ${GAUGE}, ${keys}, count(*) AS count FROM ${source} GROUP BY ALL`;
  const minSize = `${sizeClass("bytes")} AS min_size`;
  await store.write("sizes", counts("bytes AS size, false AS rounded", "site_lives"));
  await store.write(
    "size_lifetimes",
    counts(`${minSize}, ${sizeClass("(end_ns - start_ns)")} AS min_lifetime_ns`, "site_lives WHERE end_ns IS NOT NULL"),
  );
  await store.write(
    "sizes_over_time",
    counts(
      `${minSize}, greatest(step_end - resolution_ns, first_ns) AS start_ns, step_end AS end_ns`,
      `(SELECT ${GAUGE}, bytes, resolution_ns, start_ns AS first_ns, ${STEP_END} AS step_end
        FROM (SELECT ${GAUGE}, bytes, start_ns AS time_ns FROM site_lives) JOIN processes USING (process_id))`,
    ),
  );
  await store.write(
    "gpu_allocations",
    `SELECT * REPLACE (nullif(stack_id, ${earlier}) AS stack_id),
       row_number() OVER (PARTITION BY process_id ORDER BY start_step, step) AS allocation_id
     FROM site_lives WHERE space IN ${sqlList(DRIVER_SPACES)}`,
    "process_id, allocation_id",
  );
  await store.write(
    "gpu_variables",
    "SELECT * REPLACE (space AS kind), variable AS name FROM lives JOIN gauges USING (gauge) WHERE is_variable",
  );
}
