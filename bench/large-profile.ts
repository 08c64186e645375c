/** A synthetic profile of one process with a million stacks, every one a site, and five million GPU events. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import { FORMAT_VERSION, type TableName } from "../src/profile/schema.ts";
import { writeProfile } from "./write-profile.ts";

const STACKS = 1_000_000;
const FRAMES = 20_000;
/** Each is a call and its work: a copy for every fifth, else a kernel. */
const LAUNCHES = 2_500_000;
const STEPS = 250;
const STEP_NS = 240_000_000;
const END_NS = STEPS * STEP_NS;

const id = (of: string): string => `(hash(${of}) >> 11)::BIGINT`;
/** Uniform between 0 and 1, and the same on every machine. */
const chance = (salt: number): string => `((hash(i * 16 + ${salt}) % 1000000 + 1) / 1000001)`;

/** Stacks are about 37 frames deep. A few sites hold most of the bytes, as in real programs. */
const MODEL = `
  CREATE TABLE model AS
  SELECT i, 1 + floor(pow(${chance(1)}, -0.7))::BIGINT AS count, 16 * floor(pow(${chance(2)}, -0.9))::BIGINT AS size,
    count * size AS bytes, 1 + floor(${chance(3)} * ${STEPS / 2})::BIGINT AS made,
    ${STEPS / 2 + 1} + floor(${chance(4)} * ${STEPS / 2 - 1})::BIGINT AS freed
  FROM range(${STACKS}) r(i);
  CREATE TABLE launches AS
  SELECT i, 1 AS process_id, i + 1 AS call_id, i * ${END_NS / LAUNCHES} AS at_ns, 0 AS device, 10 + i % 4 AS stream,
    i % 5 = 0 AS is_copy, at_ns + 9000 AS start_ns, start_ns + 2000 + floor(${chance(5)} * 60000) AS end_ns
  FROM range(${LAUNCHES}) r(i);
  CREATE TABLE copies AS
  SELECT *, if(i % 3 = 0, 'd2h', 'h2d') AS direction, (end_ns - start_ns) * 20 AS bytes, true AS is_async,
    if(i % 3 = 0, 'device', 'pinned') AS source_kind, if(i % 3 = 0, 'pinned', 'device') AS target_kind,
    ${id("i % 1000")} AS stack_id FROM launches WHERE is_copy`;

const HEAP = "1 AS process_id, 'heap' AS space";
const HISTORY = `
  SELECT 1 AS process_id, i AS site, made * ${STEP_NS} AS time_ns, count, bytes, 0 AS freed_count, 0 AS freed_bytes FROM model
  UNION ALL SELECT 1, i, freed * ${STEP_NS}, 0, 0, count, bytes FROM model`;
const KERNELS = "SELECT *, i % 200 AS kernel_id FROM launches WHERE NOT is_copy";
const CALLS = `SELECT process_id, call_id, 1 AS thread, 'runtime' AS api, at_ns AS start_ns, at_ns + 5000 AS end_ns,
  if(is_copy, 'cudaMemcpyAsync', 'cudaLaunchKernel') AS name FROM launches`;
const TIMED = "process_id, count(*) AS count, sum(end_ns - start_ns) AS time_ns";

const ROWS: Partial<Record<TableName, string>> = {
  processes: `SELECT 1 AS process_id, 'node' AS host, 100 AS pid, './large' AS command, '/app/large' AS executable,
    ${END_NS} AS end_ns, 'exit' AS ending, 0 AS exit_code, ${STEP_NS} AS resolution_ns, 1 AS peak_threads`,
  modules: "SELECT 1 AS module_id, '/app/large' AS path, true AS is_executable",
  frames: `SELECT i AS frame_id, 'native' AS kind, 1 AS module_id, 'part' || i // 100 || '::step' || i // 4 AS function,
    if(i // 4 % 3 = 2, '/usr/include/', '/app/') || 'part' || i // 100 || '.cpp' AS file, 10 + i % 100 * 7 AS line
    FROM range(${FRAMES}) r(i)`,
  stacks: `SELECT ${id("i")} AS stack_id, floor(pow(${chance(6)}, 2) * ${FRAMES - 1}) AS frame_id,
    if(i = 0, NULL, ${id(`floor(i * (0.5 + 0.4 * ${chance(7)}))::BIGINT`)}) AS parent_id FROM range(${STACKS}) r(i)`,
  sites: `SELECT ${HEAP}, i AS site, ${id("i")} AS stack_id, count, bytes, count AS freed_count, bytes AS freed_bytes,
    bytes AS at_peak_bytes, bytes AS own_peak_bytes, true AS own_peak_exact, size AS min_size, size AS max_size,
    (freed - made) * ${STEP_NS} AS min_lifetime_ns, min_lifetime_ns AS max_lifetime_ns,
    min_lifetime_ns::DOUBLE * count AS total_lifetime_ns, made * ${STEP_NS} AS first_ns, freed * ${STEP_NS} AS last_ns FROM model`,
  site_history: HISTORY,
  peaks: `SELECT ${HEAP}, sum(bytes) AS peak_bytes, ${END_NS / 2} AS peak_ns FROM model`,
  levels: `SELECT ${HEAP}, time_ns, sum(sum(bytes - freed_bytes)) OVER (ORDER BY time_ns) AS live_bytes,
    live_bytes AS high_bytes FROM (${HISTORY}) GROUP BY time_ns`,
  sizes: `SELECT ${HEAP}, size, sum(count) AS count FROM model GROUP BY size`,
  devices: "SELECT 1 AS process_id, 'GPU' AS name",
  gpu_recordings: "SELECT 1 AS process_id, true AS timeline, true AS all_kernels",
  gpu_spans: `SELECT 1 AS process_id, ${END_NS} AS end_ns`,
  gpu_kernel_names: "SELECT i AS kernel_id, 'kernel' || i AS name FROM range(200) r(i)",
  gpu_calls: CALLS,
  gpu_kernels: KERNELS,
  gpu_copies: "FROM copies",
  gpu_totals: `SELECT 'kernel' AS kind, kernel_id, device, stream, ${TIMED} FROM (${KERNELS}) GROUP BY ALL
    UNION ALL BY NAME SELECT 'call' AS kind, name, ${TIMED} FROM (${CALLS}) GROUP BY ALL
    UNION ALL BY NAME SELECT 'copy' AS kind, direction AS name, device, stream, source_kind, target_kind, stack_id,
      pow(2, floor(log2(bytes))) AS min_bytes, sum(bytes) AS bytes, ${TIMED} FROM copies GROUP BY ALL`,
};

/** It is made once, and kept in .cache. */
export async function largeProfile(): Promise<string> {
  const folder = join(PACKAGE_ROOT, ".cache", `large-${FORMAT_VERSION}.tidemark`);
  if (!existsSync(folder)) await writeProfile(folder, MODEL, ROWS);
  return folder;
}
