/** Pairs allocations with their frees, and follows the totals. Its tables are what the profile's are made from. */
import type { Database } from "../../../profile/database.ts";
import { runScript } from "./engine.ts";

/** The stacks that stand in where the file has none. */
export interface Placeholders {
  unknown: number;
  earlier: number;
}

export const GAUGE = "process_id, space, device";

/** The end of the history's step that holds `time_ns`. It needs the columns of `processes`. */
export const STEP_END =
  "least(start_ns + (greatest(time_ns - start_ns - 1, 0) // resolution_ns + 1) * resolution_ns, end_ns)";

/** Events in order. Their steps are even, which leaves room for a free that the file lacks, and 0 is the start. */
const EVENTS = `
  CREATE TABLE gauges AS
  SELECT *, (row_number() OVER (ORDER BY ${GAUGE}, is_variable))::INTEGER AS gauge
  FROM (SELECT DISTINCT ${GAUGE}, variable IS NOT NULL AS is_variable FROM read_memory_events);

  CREATE TABLE events AS
  SELECT gauge, 2 * row_number() OVER (ORDER BY time_ns NULLS LAST, e.sequence) AS step, time_ns, action, address,
    bytes,
    total_bytes, reserved_bytes, requested_bytes, free_bytes, kind, stream, variable, e.call_id,
      c.end_ns - c.start_ns AS call_ns,
    coalesce(e.thread, c.thread) AS thread, coalesce(e.stack_id, c.stack_id, o.stack_id) AS stack_id,
    range
  FROM read_memory_events e
  JOIN gauges g ON g.process_id = e.process_id AND g.space = e.space AND g.device IS NOT DISTINCT FROM e.device
    AND g.is_variable = (variable IS NOT NULL)
  LEFT JOIN calls c ON c.process_id = e.process_id AND c.call_id = e.call_id
  LEFT JOIN origins o ON o.sequence = e.sequence
  LEFT JOIN paths p ON p.path_id = coalesce(c.path_id, o.path_id);
  DROP TABLE read_memory_events`;

/** A block lasts until the next event at its address. If that allocates, its free was missed. */
const lives = ({ unknown, earlier }: Placeholders): string => `
  CREATE TABLE lives AS
  WITH paired AS (
    SELECT *, action = 'allocate' AS is_new, lag(step) OVER place IS NULL AS is_first,
      if(action = 'free', step, lead(CASE action WHEN 'free' THEN step WHEN 'allocate' THEN step - 1 END) OVER place)
        AS end_step
    FROM events WHERE action IN ('allocate', 'free', 'held') WINDOW place AS (PARTITION BY gauge, address
      ORDER BY step))
  SELECT b.gauge, b.address, b.bytes, b.requested_bytes, b.kind, b.stream, b.variable, b.step, if(is_new, b.step,
    0) AS start_step, end_step,
    if(is_new, b.time_ns, p.start_ns) AS start_ns, f.time_ns AS end_ns, if(is_new, b.thread, NULL) AS thread,
    CASE b.action WHEN 'allocate' THEN coalesce(b.stack_id, ${unknown}) WHEN 'held' THEN coalesce(b.stack_id, ${earlier})
      ELSE ${earlier} END AS stack_id,
    if(is_new, b.range, NULL) AS range, if(is_new, b.call_id, NULL) AS call_id, if(is_new, b.call_ns,
      NULL) AS allocate_ns,
    if(f.action = 'free', f.call_id, NULL) AS free_call_id, if(f.action = 'free', f.call_ns, NULL) AS free_ns
  FROM (FROM paired WHERE is_new OR is_first) b JOIN gauges USING (gauge) JOIN processes p USING (process_id)
  LEFT JOIN events f ON f.step = end_step + end_step % 2`;

/** Each change of a site. What the file's own totals hold beyond the known blocks flows in bytes, without a count. */
const flows = ({ unknown, earlier }: Placeholders): string => `
  CREATE TABLE site_keys AS
  SELECT *, (row_number() OVER (PARTITION BY process_id ORDER BY gauge, stack_id, phase) - 1)::INTEGER AS site FROM (
    SELECT gauge, stack_id, range AS phase FROM lives
    UNION SELECT gauge, coalesce(stack_id, ${unknown}), range FROM events WHERE action = 'fail'
    UNION SELECT gauge, ${earlier}, NULL FROM events WHERE total_bytes IS NOT NULL
  ) JOIN gauges USING (gauge) WHERE NOT is_variable;

  CREATE VIEW site_lives AS
  SELECT l.*, ${GAUGE}, site FROM lives l
  JOIN site_keys s ON s.gauge = l.gauge AND s.stack_id = l.stack_id AND s.phase IS NOT DISTINCT FROM l.range;

  CREATE TABLE refusals AS
  SELECT e.gauge, step, time_ns, bytes, free_bytes, ${GAUGE}, site FROM events e JOIN site_keys s
    ON s.gauge = e.gauge AND s.stack_id = coalesce(e.stack_id, ${unknown}) AND s.phase IS NOT DISTINCT FROM e.range
  WHERE action = 'fail';

  CREATE TABLE flows AS
  SELECT gauge, site, start_step AS step, start_ns AS time_ns, 1 AS count, bytes, 0 AS freed_count,
    0::BIGINT AS freed_bytes
  FROM site_lives UNION ALL SELECT gauge, site, end_step, end_ns, 0, 0, 1, bytes FROM site_lives
    WHERE end_step IS NOT NULL;

  INSERT INTO flows
  WITH merged AS (
    SELECT gauge, step, bytes - freed_bytes AS change FROM flows
    UNION ALL BY NAME SELECT gauge, step, time_ns, total_bytes, ${earlier} AS stack_id
    FROM events WHERE total_bytes IS NOT NULL
  ), unseen AS (
    SELECT *, greatest(total_bytes - coalesce(sum(change) OVER (PARTITION BY gauge ORDER BY step), 0), 0) AS held
    FROM merged QUALIFY total_bytes IS NOT NULL
  ), changes AS (
    SELECT gauge, stack_id, step, time_ns, lag(held) OVER run IS NULL AS is_first, held - lag(held, 1,
      0) OVER run AS rise
    FROM unseen WINDOW run AS (PARTITION BY gauge ORDER BY step))
  SELECT gauge, site, if(is_first, 0, step), if(is_first, start_ns, time_ns), 0, greatest(rise, 0), 0, greatest(-rise,
    0)
  FROM changes JOIN site_keys USING (gauge, stack_id) JOIN processes USING (process_id) WHERE rise <> 0
    AND phase IS NULL;

  CREATE TABLE totals AS
  SELECT gauge, step, min(time_ns) AS time_ns, sum(bytes - freed_bytes)::BIGINT AS change,
    (sum(sum(bytes - freed_bytes)) OVER (PARTITION BY gauge ORDER BY step))::BIGINT AS live_bytes
  FROM flows GROUP BY gauge, step;

  CREATE TABLE tops AS
  SELECT gauge, max(live_bytes) AS peak_bytes, arg_max(step, (live_bytes, -step)) AS peak_step,
    arg_max(time_ns, (live_bytes, -step)) AS peak_ns
  FROM totals GROUP BY gauge`;

/**
 * Needs `processes`, `calls`, `origins` and `paths`. It leaves `gauges` (the spaces of each process and device), `events`,
 * `lives` and `site_lives` (blocks), `site_keys`, `refusals`, `flows`, `totals` (after each step) and `tops` (peaks).
 */
export async function findLifetimes(database: Database, placeholders: Placeholders): Promise<void> {
  for (const statements of [EVENTS, lives(placeholders), flows(placeholders)]) await runScript(database, statements);
}
