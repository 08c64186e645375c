import { existsSync } from "node:fs";
import { UserError } from "../errors.ts";
import { OFFSET_PATTERN } from "../unnamed-code.ts";
import { Batch, TABLE_NAMES } from "./batch.ts";
import { Database } from "./database.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { sizeOf } from "./folder.ts";
import { checkFiles, type Journal } from "./journal.ts";
import type { Manifest } from "./manifest.ts";
import { type RowSink, TABLES, type TableName } from "./schema.ts";
import { readParquet, sqlType } from "./sql.ts";
import { upgraded } from "./upgrade.ts";

/** Rows that describe content are the same wherever they were seen, so several batches may hold them. */
export const CONTENT_KEYS: Partial<Record<TableName, string>> = {
  modules: "module_id",
  module_data: "module_id, kind",
  variables: "module_id, kind, name, bytes, file, line",
  frames: "frame_id, inline_depth",
  stacks: "stack_id",
  numa_instructions: "module_id, address",
  gpu_kernel_names: "kernel_id",
};

/** Which of such rows knows most. One batch may have been finished while a binary existed, or had a stack through it. */
const PREFERENCES: Partial<Record<TableName, string>> = {
  frames: `line NULLS LAST, regexp_matches(function, '${OFFSET_PATTERN}')`,
  modules: "build_id NULLS LAST",
};

const SMALL_PROFILE_BYTES = 1 << 20;

/** An open profile: a database in which every table of the schema is a view, with every column. */
export class Profile {
  private constructor(
    readonly folder: string,
    readonly manifest: Manifest,
    readonly database: Database,
    /** Undefined unless all its rows are in files. */
    readonly fingerprint: string | undefined,
  ) {}

  /** The journal's `folder` is absolute. `unstored` adds rows that are in no file, such as those of a running program. */
  static async load(journal: Journal, unstored?: (sink: RowSink) => Promise<void> | void): Promise<Profile> {
    const { folder, manifest, files } = journal;
    const pathsOf = (table: TableName): string[] => files.flatMap((file) => (file.table === table ? file.path : []));
    const fingerprint = unstored ? undefined : fingerprintOf(journal);
    const opening = Database.create({
      diagnose: async (error) => (await findDamage(files.map(({ path }) => path))) ?? error,
      oneThread: !unstored && files.reduce((bytes, { path }) => bytes + sizeOf(path), 0) < SMALL_PROFILE_BYTES,
    });
    // The engine starts on another thread meanwhile.
    const [checked] = await Promise.allSettled([(async () => checkFiles(journal))(), opening]);
    const database = await opening;
    try {
      if (checked.status === "rejected") throw checked.reason;
      const inMemory = unstored ? await loadBatch(await Batch.collect(unstored), database) : [];
      const views = TABLE_NAMES.map((table) =>
        tableView(table, pathsOf(table), inMemory.includes(table), manifest.version),
      );
      await database.run(views.join(";\n"));
      return new Profile(folder, manifest, database, fingerprint);
    } catch (error) {
      database.close();
      throw error;
    }
  }

  close(): void {
    this.database.close();
  }
}

const batchTable = (table: TableName): string => `batch_${table}`;

async function loadBatch(batch: Batch, database: Database): Promise<TableName[]> {
  for (const table of batch.tables) {
    await database.run(`CREATE TABLE ${batchTable(table)} AS ${batch.drain(table, database)}`);
  }
  return batch.tables;
}

function tableView(table: TableName, files: string[], inMemory: boolean, version: number): string {
  const columns = Object.entries(TABLES[table]);
  // This empty relation supplies the columns that older files lack.
  const sources = [`SELECT ${columns.map(([name, type]) => `NULL::${sqlType(type)} AS "${name}"`)} WHERE false`];
  if (files.length > 0) sources.push(`FROM ${upgraded(table, readParquet(files), version)}`);
  if (inMemory) sources.push(`FROM ${batchTable(table)}`);
  // Even one batch may repeat kernels, which each process names, and frames, which each copy of a library has.
  const mayRepeat = files.length + Number(inMemory) > 1 || table === "gpu_kernel_names" || table === "frames";
  const key = mayRepeat ? CONTENT_KEYS[table] : undefined;
  const preference = key && PREFERENCES[table] ? `ORDER BY ${PREFERENCES[table]}` : "";
  return `CREATE VIEW ${table} AS
    SELECT ${key ? `DISTINCT ON (${key})` : ""} ${columns.map(([name]) => `"${name}"`)}
    FROM (${sources.join(" UNION ALL BY NAME ")}) ${preference}`;
}

/** Damage shows as any of a dozen engine errors, and few name the file. Reading each file in full finds it. */
async function findDamage(files: string[]): Promise<UserError | undefined> {
  const gone = files.find((file) => !existsSync(file));
  if (gone) {
    const cause = "as `tidemark finish` does when it finds symbols";
    return new UserError(`${gone} was removed while the profile was open, ${cause}; open the profile again`);
  }
  const database = await Database.create();
  try {
    for (const file of files) {
      try {
        await database.run(`SELECT max(hash(COLUMNS(*))) FROM ${readParquet([file])}`);
      } catch {
        return new UserError(`${file} is damaged or unreadable; restore it from a copy, or record the profile again`);
      }
    }
    return undefined;
  } finally {
    database.close();
  }
}
