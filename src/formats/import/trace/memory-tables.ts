/** From allocations and frees, one by one, to the tables that the collectors sum inside a program. */
import type { TableStore } from "./table-store.ts";

/** The stacks that stand in where the file has none. */
export interface Placeholders {
  unknown: number;
  earlier: number;
}

const GAUGE = "process_id, space, device";
const FLOW = ["count", "bytes", "freed_count", "freed_bytes"].map((name) => `sum(${name}) AS ${name}`).join(", ");

/** The power of two at or below a number, or 0. */
export const sizeClass = (column: string): string => `if(${column} = 0, 0, 1::BIGINT << (length(bin(${column})) - 1))`;

/** The end of the history's step that holds `time_ns`. It needs the columns of `processes`. */
const STEP_END = "least(start_ns + (greatest(time_ns - start_ns - 1, 0) // resolution_ns + 1) * resolution_ns, end_ns)";

/** Events in order. Their steps are even, which leaves room for a free that the file lacks, and 0 is the start. */
const EVENTS = `
  CREATE TABLE gauges AS
  SELECT *, (row_number() OVER (ORDER BY ${GAUGE}, is_variable))::INTEGER AS gauge
  FROM (SELECT DISTINCT ${GAUGE}, variable IS NOT NULL AS is_variable FROM read_memory_events);

  CREATE TABLE events AS
  SELECT gauge, 2 * row_number() OVER (ORDER BY time_ns NULLS LAST, e.sequence) AS step, time_ns, action, address, bytes,
    total_bytes, kind, stream, variable, e.call_id, c.end_ns - c.start_ns AS call_ns,
    coalesce(e.thread, c.thread) AS thread, coalesce(e.stack_id, c.stack_id, o.stack_id) AS stack_id,
    coalesce(c.range, o.range) AS range
  FROM read_memory_events e
  JOIN gauges g ON g.process_id = e.process_id AND g.space = e.space AND g.device IS NOT DISTINCT FROM e.device
    AND g.is_variable = (variable IS NOT NULL)
  LEFT JOIN gpu_calls c ON c.process_id = e.process_id AND c.call_id = e.call_id
  LEFT JOIN origins o ON o.process_id = e.process_id AND o.sequence = e.sequence;
  DROP TABLE read_memory_events`;

/** A block lasts until the next event at its address. If that allocates, its free was missed. */
const lives = ({ unknown, earlier }: Placeholders): string => `
  CREATE TABLE lives AS
  WITH paired AS (
    SELECT *, action = 'allocate' AS is_new, lag(step) OVER place IS NULL AS is_first,
      if(action = 'free', step, lead(CASE action WHEN 'free' THEN step WHEN 'allocate' THEN step - 1 END) OVER place)
        AS end_step
    FROM events WHERE action IN ('allocate', 'free', 'held') WINDOW place AS (PARTITION BY gauge, address ORDER BY step))
  SELECT b.gauge, b.address, b.bytes, b.kind, b.stream, b.variable, b.step, if(is_new, b.step, 0) AS start_step, end_step,
    if(is_new, b.time_ns, p.start_ns) AS start_ns, f.time_ns AS end_ns, if(is_new, b.thread, NULL) AS thread,
    CASE b.action WHEN 'allocate' THEN coalesce(b.stack_id, ${unknown}) WHEN 'held' THEN coalesce(b.stack_id, ${earlier})
      ELSE ${earlier} END AS stack_id,
    if(is_new, b.range, NULL) AS range, if(is_new, b.call_id, NULL) AS call_id, if(is_new, b.call_ns, NULL) AS allocate_ns,
    if(f.action = 'free', f.call_id, NULL) AS free_call_id, if(f.action = 'free', f.call_ns, NULL) AS free_ns
  FROM (FROM paired WHERE is_new OR is_first) b JOIN gauges USING (gauge) JOIN processes p USING (process_id)
  LEFT JOIN events f ON f.step = end_step + end_step % 2`;

/** Each change of a site. What the file's own totals hold beyond the known blocks flows in bytes, without a count. */
const flows = ({ unknown, earlier }: Placeholders): string => `
  CREATE TABLE site_keys AS
  SELECT *, (row_number() OVER (PARTITION BY process_id ORDER BY gauge, stack_id, phase) - 1)::INTEGER AS site FROM (
    SELECT gauge, stack_id, range AS phase FROM lives
    UNION SELECT gauge, coalesce(stack_id, ${unknown}), range FROM events WHERE action = 'fail'
    UNION SELECT gauge, if(action = 'level', stack_id, ${earlier}), NULL FROM events WHERE total_bytes IS NOT NULL
  ) JOIN gauges USING (gauge) WHERE NOT is_variable;

  CREATE VIEW site_lives AS
  SELECT l.*, ${GAUGE}, site FROM lives l
  JOIN site_keys s ON s.gauge = l.gauge AND s.stack_id = l.stack_id AND s.phase IS NOT DISTINCT FROM l.range;

  CREATE TABLE flows AS
  SELECT gauge, site, start_step AS step, start_ns AS time_ns, 1 AS count, bytes, 0 AS freed_count, 0::BIGINT AS freed_bytes
  FROM site_lives UNION ALL SELECT gauge, site, end_step, end_ns, 0, 0, 1, bytes FROM site_lives WHERE end_step IS NOT NULL;

  INSERT INTO flows
  WITH merged AS (
    SELECT gauge, step, bytes - freed_bytes AS change FROM flows
    UNION ALL BY NAME SELECT gauge, step, time_ns, total_bytes, if(action = 'level', stack_id, ${earlier}) AS stack_id
    FROM events WHERE total_bytes IS NOT NULL
  ), unseen AS (
    SELECT *, greatest(total_bytes - coalesce(sum(change) OVER (PARTITION BY gauge ORDER BY step), 0), 0) AS held
    FROM merged QUALIFY total_bytes IS NOT NULL
  ), changes AS (
    SELECT gauge, stack_id, step, time_ns, lag(held) OVER run IS NULL AS is_first, held - lag(held, 1, 0) OVER run AS rise
    FROM unseen WINDOW run AS (PARTITION BY gauge ORDER BY step))
  SELECT gauge, site, if(is_first, 0, step), if(is_first, start_ns, time_ns), 0, greatest(rise, 0), 0, greatest(-rise, 0)
  FROM changes JOIN site_keys USING (gauge, stack_id) JOIN processes USING (process_id) WHERE rise <> 0 AND phase IS NULL;

  CREATE TABLE totals AS
  SELECT gauge, step, min(time_ns) AS time_ns, sum(bytes - freed_bytes)::BIGINT AS change,
    (sum(sum(bytes - freed_bytes)) OVER (PARTITION BY gauge ORDER BY step))::BIGINT AS live_bytes
  FROM flows GROUP BY gauge, step;

  CREATE TABLE tops AS
  SELECT gauge, max(live_bytes) AS peak_bytes, arg_max(step, (live_bytes, -step)) AS peak_step,
    arg_max(time_ns, (live_bytes, -step)) AS peak_ns
  FROM totals GROUP BY gauge`;

const failures = ({ unknown }: Placeholders): string => `
  SELECT process_id, site, count(*) AS count, min(e.time_ns) AS first_ns, max(bytes) AS max_bytes,
    arg_min(coalesce(live_bytes, 0), e.step) AS live_bytes
  FROM (FROM events WHERE action = 'fail') e ASOF LEFT JOIN totals t ON t.gauge = e.gauge AND t.step <= e.step
  JOIN site_keys s ON s.gauge = e.gauge AND s.stack_id = coalesce(e.stack_id, ${unknown})
    AND s.phase IS NOT DISTINCT FROM e.range
  GROUP BY ALL`;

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
    coalesce(freed_count, 0) AS freed_count, coalesce(freed_bytes, 0) AS freed_bytes, coalesce(at_peak, 0) AS at_peak_bytes,
    coalesce(own_peak, 0) AS own_peak_bytes, true AS own_peak_exact, min_size, max_size, min_lifetime_ns, max_lifetime_ns,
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

/** Needs the tables `processes`, `gpu_calls` and `origins`. */
export async function writeMemoryTables(store: TableStore, placeholders: Placeholders): Promise<void> {
  for (const statements of [EVENTS, lives(placeholders), flows(placeholders)]) await store.database.run(statements);
  await store.write("failures", failures(placeholders));
  await store.write("sites", SITES);
  await store.write(
    "peaks",
    `SELECT ${GAUGE}, coalesce(peak_bytes, 0) AS peak_bytes, coalesce(peak_ns, start_ns) AS peak_ns, 0 AS peak_error_bytes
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

async function writeBlockTables(store: TableStore, { unknown, earlier }: Placeholders): Promise<void> {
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
    `SELECT * REPLACE (if(stack_id IN (${unknown}, ${earlier}), NULL, stack_id) AS stack_id),
       row_number() OVER (PARTITION BY process_id ORDER BY start_step, step) AS allocation_id
     FROM site_lives WHERE space IN ('device', 'pinned', 'managed')`,
    "process_id, allocation_id",
  );
  await store.write(
    "gpu_variables",
    "SELECT * REPLACE (space AS kind), variable AS name FROM lives JOIN gauges USING (gauge) WHERE is_variable",
  );
}
