/** Joins the GPU's work to the calls that caused it, and sums it. */
import type { Database } from "../../../profile/database.ts";
import type { TableName } from "../../../profile/schema.ts";
import { runScript } from "./engine.ts";
import { sizeClass } from "./memory-tables.ts";
import type { TableStore } from "./table-store.ts";

const WORK_TABLES = ["gpu_kernels", "gpu_copies", "gpu_memsets"];
const IN_ORDER = "process_id, start_ns";
/** Calls without an id get one beyond CUPTI's, which have 32 bits. */
const SPARE_IDS = 2 ** 32;

/** The outermost of the calls that share an id stands for them. They are few, so only they go through the window. */
const calls = (unknownStack: number): string => `
  CREATE TABLE shared_ids AS
  SELECT process_id, call_id FROM read_gpu_calls WHERE call_id IS NOT NULL GROUP BY ALL HAVING count(*) > 1;

  CREATE TABLE outer_calls AS
  SELECT * REPLACE (max(stack_id) OVER call AS stack_id)
  FROM read_gpu_calls SEMI JOIN shared_ids USING (process_id, call_id) WINDOW call AS (PARTITION BY process_id, call_id)
  QUALIFY row_number() OVER (call ORDER BY start_ns, end_ns DESC, sequence) = 1;

  CREATE TABLE calls AS
  SELECT c.* EXCLUDE (sequence) REPLACE (coalesce(call_id, ${SPARE_IDS} + sequence) AS call_id,
    coalesce(c.stack_id, o.stack_id, ${unknownStack}) AS stack_id), path_id
  FROM (FROM read_gpu_calls ANTI JOIN shared_ids USING (process_id, call_id) UNION ALL FROM outer_calls) c
  LEFT JOIN origins o USING (sequence);
  DROP TABLE read_gpu_calls;
  DROP TABLE outer_calls`;

/** Needs `origins` and `paths`. It leaves `calls`, which is `gpu_calls` with ids for its texts. */
export async function writeCalls(store: TableStore, unknownStack: number): Promise<void> {
  await runScript(store.database, calls(unknownStack));
  await store.write(
    "gpu_calls",
    "SELECT c.*, api, f.name, range FROM calls c JOIN read_cuda_functions f USING (function_id) LEFT JOIN paths USING (path_id)",
    IN_ORDER,
  );
}

export function moveWork(database: Database, device: number): Promise<void> {
  return runScript(database, WORK_TABLES.map((table) => `UPDATE read_${table} SET device = ${device}`).join(";\n"));
}

/** The join and the sort are two statements, so that each has all of the engine's memory. */
async function writeWork(store: TableStore, table: TableName, unknownStack: number, replacements = ""): Promise<void> {
  await runScript(
    store.database,
    `
    CREATE TABLE work AS
    SELECT w.* EXCLUDE (range) REPLACE (coalesce(c.stack_id, ${unknownStack}) AS stack_id), function_id, path_id
    FROM read_${table} w LEFT JOIN calls c USING (process_id, call_id);
    DROP TABLE read_${table}`,
  );
  await store.write(
    table,
    `SELECT w.* ${replacements}, range
     FROM work w LEFT JOIN read_cuda_functions c USING (function_id) LEFT JOIN paths USING (path_id)`,
    IN_ORDER,
  );
  await store.database.run("DROP TABLE work");
}

const RANGES = `
  CREATE VIEW ranges AS
  SELECT s.*, range, p.name AS total_name
  FROM (FROM read_scopes WHERE frame_id IS NULL) s JOIN origins USING (sequence) JOIN paths p USING (path_id)`;

/** Only a call that is known to block counts as blocking. */
const IS_ASYNC =
  "REPLACE (coalesce(NOT regexp_matches(c.name, 'Mem(cpy|set)') OR contains(c.name, 'Async'), true) AS is_async)";

const SYNC_KIND = `CASE regexp_extract(name, '^(?:cuda|cu|hip)(.*?)(?:WithFlags)?$', 1)
  WHEN 'DeviceSynchronize' THEN 'device' WHEN 'ThreadSynchronize' THEN 'device' WHEN 'CtxSynchronize' THEN 'device'
  WHEN 'StreamSynchronize' THEN 'stream' WHEN 'EventSynchronize' THEN 'event' WHEN 'StreamWaitEvent' THEN 'stream-wait'
  WHEN 'EventRecord' THEN 'event-record' END`;

/** A wait is known by its call, where the file has no record of it. CUPTI also reports queries, which never wait. */
const SYNCS = `
  WITH functions AS (SELECT *, ${SYNC_KIND} AS kind FROM read_cuda_functions)
  SELECT process_id, call_id, coalesce(s.kind, f.kind) AS kind, c.thread, device, stream, event, c.stack_id, p.range,
    coalesce(c.start_ns, s.start_ns) AS start_ns, coalesce(c.end_ns, s.end_ns) AS end_ns
  FROM calls c FULL JOIN read_gpu_syncs s USING (process_id, call_id)
  LEFT JOIN functions f USING (function_id) LEFT JOIN paths p USING (path_id)
  WHERE coalesce(s.kind, f.kind) IS NOT NULL AND NOT coalesce(ends_with(f.name, 'Query'), false)`;

/**
 * Blocks and events meet by their 2 MiB pages, since a join on ranges alone would try every pair. A loop gets the same
 * addresses again and again, so each extent is matched once, and its block is then found by time.
 */
const MANAGED_EVENTS = `
  WITH blocks AS (FROM gpu_allocations WHERE space = 'managed' AND bytes < ${2 ** 42}), pages AS (
    SELECT *, unnest(generate_series(address >> 21, (address + bytes - 1) >> 21)) AS page
    FROM (SELECT DISTINCT process_id, address, bytes FROM blocks)
  ), meetings AS (
    SELECT e.process_id, sequence, e.start_ns, a.address, a.bytes
    FROM read_gpu_managed_events e JOIN pages a ON a.process_id = e.process_id AND page = e.address >> 21
    WHERE e.address < a.address + a.bytes AND a.address < e.address + greatest(e.bytes, 1)
  ), owners AS (
    SELECT process_id, sequence, max(allocation_id) AS allocation_id
    FROM meetings e ASOF JOIN blocks a USING (process_id, address, bytes, start_ns)
    WHERE e.start_ns <= coalesce(a.end_ns, e.start_ns) GROUP BY ALL)
  SELECT e.* REPLACE (o.allocation_id AS allocation_id)
  FROM read_gpu_managed_events e LEFT JOIN owners o USING (process_id, sequence)`;

function totals(kind: string, table: string, keys: string, bytes = "0", count = "count(*)"): string {
  return `SELECT process_id, '${kind}' AS kind, ${keys}, ${count} AS count, sum(${bytes}) AS bytes,
    sum(end_ns - start_ns) AS time_ns FROM ${table} GROUP BY ALL`;
}

const OF_WORK = "device, stream, stack_id, range";
const TOTALS = [
  totals("kernel", "gpu_kernels", `kernel_id, ${OF_WORK}`),
  totals(
    "copy",
    "gpu_copies",
    `direction AS name, source_kind, target_kind, nullif(${sizeClass("bytes")}, 0) AS min_bytes, ${OF_WORK}`,
    "bytes",
  ),
  totals("memset", "gpu_memsets", `target_kind, ${OF_WORK}`, "bytes"),
  totals(
    "managed",
    "(SELECT *, kind AS name FROM gpu_managed_events)",
    "name, device, allocation_id",
    "bytes",
    "sum(count)",
  ),
  totals("call", "gpu_calls", "name, stack_id, range"),
  totals("range", "(SELECT * REPLACE (total_name AS name) FROM ranges WHERE end_ns IS NOT NULL)", "name, range"),
].join(" UNION ALL BY NAME ");

const WORK = WORK_TABLES.map((table) => `SELECT DISTINCT process_id, device, context, stream FROM ${table}`).join(
  " UNION ",
);

/** A file may describe every GPU of the machine. */
const USED_DEVICES = `
  SELECT DISTINCT ON (process_id, device) * FROM (
    SELECT process_id, device FROM gpu_totals UNION SELECT process_id, device FROM peaks
  ) LEFT JOIN read_gpu_properties USING (process_id, device) WHERE device IS NOT NULL`;

/** Needs the calls and the tables of memory. */
export async function writeGpuTables(store: TableStore, unknownStack: number): Promise<void> {
  await store.write("gpu_kernel_names", "FROM read_gpu_kernel_names");
  await writeWork(store, "gpu_kernels", unknownStack);
  await writeWork(store, "gpu_copies", unknownStack, IS_ASYNC);
  await writeWork(store, "gpu_memsets", unknownStack, IS_ASYNC);
  await store.write("gpu_syncs", SYNCS, IN_ORDER);
  await store.write("gpu_managed_events", MANAGED_EVENTS, IN_ORDER);
  await store.write("gpu_pool_levels", "FROM read_gpu_pool_levels", "process_id, time_ns");
  await store.database.run(RANGES);
  await store.write("nvtx_ranges", "FROM ranges", IN_ORDER);
  await store.write("gpu_totals", TOTALS);
  await store.write(
    "gpu_streams",
    `SELECT DISTINCT ON (process_id, device, stream) w.*, kind, priority
     FROM (${WORK}) w LEFT JOIN read_gpu_streams USING (process_id, stream)`,
  );
  await store.write(
    "gpu_contexts",
    "SELECT DISTINCT process_id, context, device FROM gpu_streams WHERE context NOTNULL",
  );
  await store.write("devices", USED_DEVICES);
  await store.write("gpu_properties", USED_DEVICES);
}
