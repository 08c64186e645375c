import { join } from "node:path";
import pLimit from "p-limit";
import type { Progress } from "../progress.ts";
import { Batch } from "./batch.ts";
import { syncInBackground } from "./commit.ts";
import { Database } from "./database.ts";
import type { RowSink, TableName } from "./schema.ts";
import { sqlText } from "./sql.ts";

/** Larger dictionaries take most of the time, and save nothing that zstd does not. */
export const PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 256";
/** Each holds one of the four threads that Node shares among all its workers. */
const TABLES_AT_ONCE = 2;

/** Sees the rows before they are written. It gives true if it goes on working with them, and so needs a core. */
export type OnCollected = (batch: Batch) => Promise<boolean>;

/** Writes the rows that `fill` adds as FOLDER/TABLE.parquet, and returns the tables that have any. */
export async function stageBatch(
  folder: string,
  fill: (sink: RowSink) => Promise<void> | void,
  progress: Progress,
  onCollected?: OnCollected,
): Promise<TableName[]> {
  // The engine starts on another thread meanwhile.
  const [opened, collected] = await Promise.allSettled([Database.create({ oneThread: true }), Batch.collect(fill)]);
  if (opened.status === "rejected") throw opened.reason;
  const database = opened.value;
  try {
    if (collected.status === "rejected") throw collected.reason;
    const atOnce = (await onCollected?.(collected.value)) ? 1 : TABLES_AT_ONCE;
    return await writeTables(collected.value, database, folder, atOnce, progress);
  } finally {
    database.close();
  }
}

async function writeTables(batch: Batch, database: Database, folder: string, atOnce: number, progress: Progress) {
  const { tables } = batch;
  const limit = pLimit(atOnce);
  let done = 0;
  progress("Writing the profile", done, tables.length);
  const outcomes = await Promise.allSettled(
    tables.map(async (table) => {
      const path = join(folder, `${table}.parquet`);
      await limit(() => writeTable(batch, table, database, path));
      await syncInBackground(path);
      progress("Writing the profile", ++done, tables.length);
    }),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  return tables;
}

async function writeTable(batch: Batch, table: TableName, database: Database, path: string): Promise<void> {
  const connection = await database.connect();
  try {
    await connection.run(`COPY (${batch.drain(table, connection)}) TO ${sqlText(path)} (${PARQUET})`);
  } finally {
    connection.close();
  }
}
