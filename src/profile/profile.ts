import { existsSync } from "node:fs";
import { sum } from "d3-array";
import { UserError } from "../errors.ts";
import { OFFSET_PATTERN } from "../unnamed-code.ts";
import { type Batch, TABLE_NAMES } from "./batch.ts";
import { Database } from "./database.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { sizeOf } from "./folder.ts";
import { checkFiles, type Journal } from "./journal.ts";
import type { Manifest } from "./manifest.ts";
import { TABLES, type TableName } from "./schema.ts";
import { readParquet, sqlType } from "./sql.ts";
import { completed, upgraded } from "./upgrade.ts";

/** Rows that describe content are the same wherever they were seen, so several batches may hold them. */
export const CONTENT_KEYS: Partial<Record<TableName, string>> = {
  modules: "module_id",
  module_data: "module_id, kind",
  variables: "module_id, kind, name, bytes, file, line",
  frames: "frame_id, inline_depth",
  stacks: "stack_id",
  chain_names: "module_id, chain",
  numa_instructions: "module_id, address",
  gpu_kernel_names: "kernel_id",
};

/** Which of such rows knows most. One batch may have been finished while a binary existed, or had a stack through it. */
const PREFERENCES: Partial<Record<TableName, string>> = {
  chain_names: "variable NULLS LAST, length(fields) DESC, bytes DESC",
  frames: `line NULLS LAST, regexp_matches(function, '${OFFSET_PATTERN}')`,
  modules: "build_id NULLS LAST",
};

/** Below this, more threads only wait for each other. */
const SMALL_PROFILE_BYTES = 16 << 20;
/** A smaller table is loaded, since opening its files for each question would take longer. */
const LOADED_BYTES = 32 << 10;

/** An open profile: a database that has every table of the schema, with every column. */
export class Profile {
  private constructor(
    readonly folder: string,
    readonly manifest: Manifest,
    readonly database: Database,
    private readonly filled: Set<TableName>,
    /** It was opened from its files alone, so its fingerprint is there at once. */
    readonly isInFiles: boolean,
    /** Comes once all its rows are in files. Undefined if they will not be. */
    public fingerprint: Promise<string | undefined>,
  ) {}

  /** The journal's `folder` is absolute. `unstored` adds rows that are in no file, such as those of a running program. */
  static async load(journal: Journal, unstored?: Batch): Promise<Profile> {
    const { folder, manifest, files } = journal;
    const pathsOf = (table: TableName): string[] => files.flatMap((file) => (file.table === table ? file.path : []));
    const fingerprint = unstored ? undefined : fingerprintOf(journal);
    const opening = Database.create({
      diagnose: async (error) => (await findDamage(files.map(({ path }) => path))) ?? error,
      oneThread: (unstored?.isSmall ?? true) && sum(files.map(({ path }) => sizeOf(path))) < SMALL_PROFILE_BYTES,
    });
    // The engine starts on another thread meanwhile.
    const [checked] = await Promise.allSettled([(async () => checkFiles(journal))(), opening]);
    const database = await opening;
    try {
      if (checked.status === "rejected") throw checked.reason;
      const definitions = TABLE_NAMES.map((table) => {
        const rows = unstored?.tables.includes(table) ? unstored.drain(table, database) : undefined;
        return definition(table, pathsOf(table), rows, manifest.version);
      });
      await database.run(definitions.join(";\n"));
      return new Profile(
        folder,
        manifest,
        database,
        new Set([...files.map(({ table }) => table), ...(unstored?.tables ?? [])]),
        fingerprint !== undefined,
        Promise.resolve(fingerprint),
      );
    } catch (error) {
      database.close();
      throw error;
    }
  }

  /** False if none of these tables has a row. It costs no query, so that an analysis can pass over their subject. */
  mayHave(...tables: TableName[]): boolean {
    return tables.some((table) => this.filled.has(table));
  }

  close(): void {
    this.database.close();
  }
}

/** `rows` is a query that can run only once. A view is planned anew in every question, so each is as plain as it can be. */
function definition(table: TableName, files: string[], rows: string | undefined, version: number): string {
  const columns = Object.entries(TABLES[table]);
  // Even one batch may repeat kernels, which each process names, and frames, which each copy of a library has.
  const mayRepeat = files.length + Number(Boolean(rows)) > 1 || table === "gpu_kernel_names" || table === "frames";
  const key = mayRepeat ? CONTENT_KEYS[table] : undefined;
  const preference = key && PREFERENCES[table] ? `ORDER BY ${PREFERENCES[table]}` : "";
  const distinct = (source: string): string =>
    `SELECT ${key ? `DISTINCT ON (${key})` : ""} ${columns.map(([name]) => completed(table, name))} FROM (${source}) ${preference}`;
  if (files.length === 0) {
    if (rows) return `CREATE TABLE ${table} AS ${key ? distinct(rows) : rows}`;
    return `CREATE TABLE ${table} (${columns.map(([name, type]) => `"${name}" ${sqlType(type)}`)})`;
  }
  // The empty relation supplies the columns that older files lack.
  const empty = `SELECT ${columns.map(([name, type]) => `NULL::${sqlType(type)} AS "${name}"`)} WHERE false`;
  const stored = `${empty} UNION ALL BY NAME FROM ${upgraded(table, readParquet(files), version)}`;
  if (!rows)
    return `CREATE ${sum(files, (path) => sizeOf(path)) < LOADED_BYTES ? "TABLE" : "VIEW"} ${table} AS ${distinct(stored)}`;
  return `CREATE TABLE batch_${table} AS ${rows};
    CREATE VIEW ${table} AS ${distinct(`${stored} UNION ALL BY NAME FROM batch_${table}`)}`;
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
