import { formatShare } from "../../../analysis/units.ts";
import type { Database } from "../../../profile/database.ts";
import type { TableName } from "../../../profile/schema.ts";
import { number, text, typed } from "../../../profile/typed-sql.ts";
import type { Progress } from "../../../progress.ts";
import { maskSecrets } from "../../../secrets/mask.ts";
import { completeCopies } from "./copy-sizes.ts";
import { moveWork, writeCalls, writeGpuTables } from "./gpu-tables.ts";
import { findLifetimes } from "./lifetimes.ts";
import { writeMemoryTables } from "./memory-tables.ts";
import { findOrigins } from "./origins.ts";
import { writePoolTables } from "./pool-tables.ts";
import { STAGED, type StagedTable } from "./staging.ts";
import { TableStore } from "./table-store.ts";
import type { Trace, TracedProcess } from "./trace.ts";

/** Finding the origins adds to these. */
const CODE_TABLES = ["stacks", "frames", "modules"] as const;
const HISTORY_STEPS = 1000;
/** About how many tables are written. */
const TABLE_COUNT = 39;

export interface Written {
  tables: TableName[];
  startedAtMs: number;
}

/** Turns what an importer has read into the folders of a profile's tables. `processes` are those that did anything. */
export async function writeTables(
  { trace, processes, database }: { trace: Trace; processes: TracedProcess[]; database: Database },
  folder: string,
  progress: Progress,
): Promise<Written> {
  const shiftMs = processes.reduce((most, { startNs }) => Math.max(most, Math.ceil(-startNs / 1e6)), 0);
  let done = 0;
  const tell = (): void => progress("Building the profile", Math.min(done++, TABLE_COUNT), TABLE_COUNT);
  const store = new TableStore(database, folder, shiftMs * 1e6, tell);
  tell();
  const placeholders = {
    unknown: trace.code.standIn("[unknown caller]"),
    earlier: trace.code.placeholder("[allocated before the trace]"),
  };
  trace.close((Object.keys(STAGED) as StagedTable[]).filter((table) => !CODE_TABLES.some((each) => each === table)));
  await findOrigins(database, trace.code);
  trace.close(CODE_TABLES);

  await writeProcesses(store, processes);
  for (const table of CODE_TABLES) await store.write(table, `FROM read_${table}`);
  await writeCalls(store, placeholders.unknown);
  await findLifetimes(database, placeholders);
  await writeMemoryTables(store, placeholders);
  await completeCopies(database, trace);
  if (trace.deviceOfAllWork !== undefined) await moveWork(database, trace.deviceOfAllWork);
  await writeGpuTables(store, placeholders.unknown);
  await writePoolTables(store);
  const { timeline, allKernels } = trace.contents;
  const onGpu = "processes SEMI JOIN (FROM devices UNION ALL BY NAME FROM gpu_totals) USING (process_id)";
  await store.write(
    "gpu_recordings",
    `SELECT process_id, ${timeline} AS timeline, false AS contents, ${allKernels} AS all_kernels, 0 AS evicted_count,
       0 AS lost_count FROM ${onGpu}`,
  );
  await store.write("gpu_spans", `FROM ${onGpu} WHERE ${timeline}`);
  await warnOfEarlierBlocks(database, trace, placeholders.earlier);
  await store.writeRows(
    "warnings",
    [...trace.warnings].map(([code, message]) => ({ code, message: maskSecrets(message) })),
  );
  return { tables: store.written, startedAtMs: trace.epochMs - shiftMs };
}

async function writeProcesses(store: TableStore, processes: TracedProcess[]): Promise<void> {
  await store.writeRows(
    "processes",
    processes.map(({ id, host, pid, rank, command, startNs, endNs, threads }) => ({
      process_id: id,
      host,
      pid,
      parent_pid: 0,
      rank,
      command: maskSecrets(command),
      executable: maskSecrets(command).split(" ")[0]!,
      working_folder: "",
      start_ns: startNs,
      end_ns: Math.max(endNs, startNs + 1),
      ending: "imported",
      resolution_ns: Math.max(Math.ceil((endNs - startNs) / HISTORY_STEPS), 1),
      peak_threads: threads.size,
    })),
  );
  const unmeasured = { allocator_ns: 0, stack_bytes: 0, stack_exact: false };
  await store.writeRows(
    "threads",
    processes.flatMap(({ id, startNs, threads }) =>
      [...threads.values()].map((thread) => ({ process_id: id, ...thread, start_ns: startNs, ...unmeasured })),
    ),
  );
}

async function warnOfEarlierBlocks(database: Database, trace: Trace, earlierStack: number): Promise<void> {
  const columns = {
    space: text(),
    share: number(`sum(if(stack_id = ${earlierStack}, at_peak_bytes, 0)) / sum(at_peak_bytes)`),
  };
  const [main] = await database.select(typed`
    SELECT ${columns} FROM sites
    GROUP BY space HAVING sum(at_peak_bytes) > 0 ORDER BY space = 'pool' DESC, sum(at_peak_bytes) DESC LIMIT 1`);
  if (!main || main.share < 0.01) return;
  trace.warn(
    "import-began-late",
    `${formatShare(main.share)} of the ${main.space} peak was allocated before the trace began, by code that the file does not name. Start recording sooner.`,
  );
}
