import { mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { store } from "../src/profile/commit.ts";
import { Database } from "../src/profile/database.ts";
import { readJournal } from "../src/profile/journal.ts";
import { newProfileId, readManifest, writeManifest } from "../src/profile/manifest.ts";
import { type ColumnType, FORMAT_VERSION, TABLES, type TableName } from "../src/profile/schema.ts";
import { sqlText, sqlType } from "../src/profile/sql.ts";

/** A query for each table that has rows. */
export type Queries = Partial<Record<TableName, string>>;

/** A column that the rows lack is null or, where it may not be, zero or empty. */
async function writeTable(database: Database, table: TableName, rows: string, folder: string): Promise<void> {
  const given = (await database.run(`FROM (${rows}) LIMIT 0`)).columnNames();
  const columns = Object.entries<ColumnType>(TABLES[table]).map(([name, type]) => {
    const blank = type.endsWith("?") ? "NULL" : type === "text" ? "''" : "0";
    return `coalesce(${given.includes(name) ? `"${name}"` : "NULL"}, ${blank})::${sqlType(type)} AS "${name}"`;
  });
  const file = sqlText(join(folder, `${table}.parquet`));
  await database.run(`COPY (SELECT ${columns} FROM (${rows})) TO ${file} (FORMAT parquet, COMPRESSION zstd)`);
}

/** Makes a finished profile in a new folder. The queries may read what the statements of `setup` make. */
export async function writeProfile(folder: string, setup: string, queries: Queries): Promise<void> {
  const draft = `${folder}.draft`;
  rmSync(draft, { recursive: true, force: true });
  const batch = { folder: join(draft, "batch"), tables: Object.keys(queries) as TableName[], captures: [] };
  mkdirSync(batch.folder, { recursive: true });
  const database = await Database.create();
  await database.run(setup);
  for (const table of batch.tables) await writeTable(database, table, queries[table]!, batch.folder);
  database.close();
  writeManifest(draft, {
    format: "tidemark",
    version: FORMAT_VERSION,
    startedAt: new Date().toISOString(),
    jobId: "bench",
    id: newProfileId(),
    trace: ["heap", "cuda"],
  });
  store(readJournal({ folder: draft, manifest: readManifest(draft) }), [batch]);
  renameSync(draft, folder);
}
