/** DuckDB within a fixed amount of memory. What does not fit goes to disk. */
import type { Database } from "../../../profile/database.ts";
import { sqlText } from "../../../profile/sql.ts";

/** Each of the engine's threads needs a share of the memory, so they are few. */
export async function limitEngine(database: Database, memoryBytes: number, spillFolder: string): Promise<void> {
  await database.run(`SET memory_limit = '${memoryBytes}B'; SET temp_directory = ${sqlText(spillFolder)};
    SET threads = 2; SET preserve_insertion_order = false`);
}

/** An appender's errors do not name their kind. */
export function isOutOfMemory(error: unknown): boolean {
  return /^Out of Memory Error|^Failed to \w+.*: (?:could not|failed to) (?:allocate|pin|offload)/.test(
    (error as Error).message,
  );
}

/**
 * A sort or a join grows while the engine thinks that there is room, and DuckDB 1.5 sometimes misjudges that and fails.
 * After this, the connection's operators take the least that they can, and work on disk from the start.
 */
export async function workOnDisk(database: Database, isOn = true): Promise<void> {
  await database.run(`SET debug_force_external = ${isOn}`);
}

/** Runs one statement, and again on disk if it did not fit. Returns how many rows it wrote. */
export async function runBounded(database: Database, statement: string): Promise<number> {
  try {
    return (await database.run(statement)).rowsChanged;
  } catch (error) {
    if (!isOutOfMemory(error)) throw error;
  }
  await workOnDisk(database);
  const { rowsChanged } = await database.run(statement);
  await workOnDisk(database, false);
  return rowsChanged;
}

/** Each of its statements but the last ends a line with a semicolon. */
export async function runScript(database: Database, script: string): Promise<void> {
  for (const statement of script.split(";\n")) await runBounded(database, statement);
}
