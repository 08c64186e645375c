/** ROCm states the size and direction of a copy on its call, and that of a memset nowhere. */
import { counted } from "../../../analysis/units.ts";
import type { Database } from "../../../profile/database.ts";
import { runScript } from "./engine.ts";
import type { Trace } from "./trace.ts";

/** The pieces in which the GPU made one call's copy become one again: each repeats the call's size, if it has any. */
const FROM_CALLS = `
  CREATE TABLE whole_copies AS
  SELECT DISTINCT ON (process_id, call_id) c.* REPLACE (coalesce(nullif(r.bytes, 0), c.bytes) AS bytes,
    coalesce(r.direction, c.direction) AS direction, max(end_ns) OVER (PARTITION BY process_id, call_id) AS end_ns,
    if(r.direction = 'h2d', NULL, source_kind) AS source_kind, if(r.direction = 'd2h', NULL, target_kind) AS target_kind)
  FROM read_gpu_copies c JOIN read_copy_requests r USING (process_id, call_id) ORDER BY start_ns;

  DELETE FROM read_gpu_copies c USING read_copy_requests r WHERE c.process_id = r.process_id AND c.call_id = r.call_id;
  INSERT INTO read_gpu_copies BY NAME FROM whole_copies;
  DROP TABLE whole_copies`;

/** Leaves every copy with a direction, and every copy and memset with a size, which is 0 where it is not known. */
export async function completeCopies(database: Database, trace: Trace): Promise<void> {
  if (trace.has("copy_requests")) await runScript(database, FROM_CALLS);
  const changed = async (sql: string): Promise<number> => (await database.run(sql)).rowsChanged;
  const aimless = await changed("DELETE FROM read_gpu_copies WHERE direction IS NULL");
  if (aimless > 0) trace.skip(aimless);
  const copies = await changed("UPDATE read_gpu_copies SET bytes = 0 WHERE bytes IS NULL");
  const memsets = await changed("UPDATE read_gpu_memsets SET bytes = 0 WHERE bytes IS NULL");
  const sizeless = [copies && counted(copies, "copy", "copies"), memsets && counted(memsets, "memset")].filter(Boolean);
  if (sizeless.length === 0) return;
  trace.warn(
    "import-no-sizes",
    `The file has no size for ${sizeless.join(" and ")}. They add to counts and times, but not to bytes.`,
  );
}
