/** The tables of a framework's pool. Only PyTorch's files have one, and there the `device` space is its segments. */
import { runScript } from "./engine.ts";
import { STEP_END } from "./lifetimes.ts";
import type { TableStore } from "./table-store.ts";

const OWNER = "'pytorch' AS owner";
const POOLS = "(SELECT gauge, process_id, device FROM gauges WHERE space = 'pool')";

/** What each pool used and reserved after each step. arg_max skips nulls, where last_value would take quadratic time. */
const STATES = `
  CREATE TABLE pool_states AS
  WITH known AS (
    SELECT gauge, step, time_ns, live_bytes AS used FROM totals SEMI JOIN ${POOLS} USING (gauge)
    UNION ALL BY NAME SELECT gauge, step, time_ns, reserved_bytes AS reserved FROM events WHERE reserved_bytes NOTNULL
    UNION ALL BY NAME SELECT p.gauge, step, time_ns, live_bytes AS reserved
    FROM totals JOIN gauges g USING (gauge) JOIN ${POOLS} p USING (process_id, device) WHERE g.space = 'device')
  SELECT gauge, step, min(time_ns) AS time_ns, coalesce(arg_max(max(used), step) OVER run, 0) AS used_bytes,
    arg_max(max(reserved), step) OVER run AS reserved_bytes
  FROM known GROUP BY gauge, step WINDOW run AS (PARTITION BY gauge ORDER BY step)`;

const LEVELS = `
  WITH marked AS (
    SELECT s.*, process_id, device, step = peak_step OR reserved_bytes IS DISTINCT FROM lag(reserved_bytes) OVER run
      OR ${STEP_END} IS DISTINCT FROM lead(${STEP_END}) OVER run AS is_kept
    FROM pool_states s JOIN gauges USING (gauge) JOIN processes USING (process_id) LEFT JOIN tops USING (gauge)
    WINDOW run AS (PARTITION BY gauge ORDER BY step))
  SELECT process_id, device, ${OWNER}, max(step) AS step, max(time_ns) AS time_ns, arg_max(used_bytes,
    step) AS used_bytes,
    max(used_bytes) AS high_bytes, arg_max(reserved_bytes, step) AS reserved_bytes
  FROM (SELECT *, sum(is_kept::INTEGER) OVER (PARTITION BY gauge ORDER BY step DESC) AS part FROM marked)
  GROUP BY process_id, device, part`;

const FAILURES = `
  CREATE TABLE pool_refusals AS
  SELECT DISTINCT ON (process_id, site) f.gauge, f.step, process_id, device, ${OWNER}, site, f.time_ns, bytes,
    free_bytes,
    coalesce(used_bytes, 0) AS used_bytes, s.reserved_bytes, d.total_bytes
  FROM (FROM refusals WHERE space = 'pool') f ASOF LEFT JOIN pool_states s ON s.gauge = f.gauge AND s.step <= f.step
  LEFT JOIN devices d USING (process_id, device) ORDER BY f.step`;

const BLOCKS = `
  SELECT *, ${OWNER} FROM site_lives l WHERE space = 'pool' AND EXISTS (
    FROM (SELECT gauge, peak_step AS moment FROM tops UNION SELECT gauge, step FROM pool_refusals) m
    WHERE m.gauge = l.gauge AND start_step <= moment AND coalesce(end_step > moment, true))`;

/** Needs the tables of `findLifetimes`, those of memory, and `devices`. */
export async function writePoolTables(store: TableStore): Promise<void> {
  const owned = (table: string, spaces: string): string =>
    `SELECT *, ${OWNER} FROM ${table} SEMI JOIN ${POOLS} USING (process_id, device) WHERE space IN (${spaces})`;
  await runScript(store.database, `${STATES};\n${FAILURES}`);
  await store.write("pools", `FROM (${owned("peaks", "'pool'")}) LEFT JOIN devices USING (process_id, device)`);
  await store.write("pool_levels", LEVELS, "time_ns");
  await store.write("pool_segments", owned("gpu_allocations", "'device'"));
  await store.write("pool_sites", owned("sites", "'pool', 'device'"));
  await store.write("pool_blocks", BLOCKS);
  await store.write("pool_failures", "FROM pool_refusals");
}
