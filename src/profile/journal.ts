/**
 * How batches join a profile, so that neither a kill nor a second reader loses or doubles a capture.
 *
 * A batch is written to a private folder, which is then renamed to journal/N, N being one more than the last that its
 * writer saw. That rename is the commit. It fails if another reader took N, since N is never empty. Afterwards anyone
 * may settle the entry: move its files to TABLE/BATCH.parquet, delete the captures that it replaces, and mark it.
 */
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { errorCode, UserError } from "../errors.ts";
import { CAPTURES_FOLDER, JOURNAL_FOLDER } from "./manifest.ts";
import type { TableName } from "./schema.ts";

const COMMITTED = "committed.json";
const SETTLED = "settled.json";

export interface JournalEntry {
  number: number;
  settled: boolean;
  /** The name of its file in each table's folder. */
  file: string;
  tables: TableName[];
  /** The names of the captures that it replaces. */
  captures: string[];
}

export function readJournal(profile: string): JournalEntry[] {
  return listFolder(join(profile, JOURNAL_FOLDER))
    .filter((name) => /^\d+$/.test(name))
    .map((name) => readEntry(profile, Number(name)))
    .sort((a, b) => a.number - b.number);
}

/** A batch's files in a private folder, and the captures that they replace. */
export interface Staged extends Pick<JournalEntry, "tables" | "captures"> {
  folder: string;
}

export const lastNumber = (journal: JournalEntry[]): number => journal.at(-1)?.number ?? 0;

/** Makes it the entry `number`. False if another reader took that number first. */
export function commitStaged(profile: string, number: number, { folder: staging, tables, captures }: Staged): boolean {
  const file = `${number}-${randomBytes(4).toString("hex")}.parquet`;
  fs.writeFileSync(join(staging, COMMITTED), JSON.stringify({ file, tables, captures }));
  syncToDisk(join(staging, COMMITTED));
  try {
    fs.renameSync(staging, entryFolder(profile, number));
    return true;
  } catch (error) {
    if (errorCode(error) === "ENOTEMPTY" || errorCode(error) === "EEXIST") return false;
    throw error;
  }
}

/** Every step may be repeated, and by several readers at once. */
export function settle(profile: string, entry: JournalEntry): void {
  const folder = entryFolder(profile, entry.number);
  for (const table of entry.tables) {
    fs.mkdirSync(join(profile, table), { recursive: true });
    moveIfPresent(join(folder, `${table}.parquet`), join(profile, table, entry.file));
  }
  for (const name of entry.captures) fs.rmSync(join(profile, CAPTURES_FOLDER, basename(name)), { force: true });
  moveIfPresent(join(folder, COMMITTED), join(folder, SETTLED));
}

/** A table's files: those in its folder, and those that are committed but not yet moved there. */
export function tableFiles(profile: string, table: TableName, journal: JournalEntry[]): string[] {
  const names = listFolder(join(profile, table)).filter((name) => /^[^._].*\.parquet$/.test(name));
  const files = names.map((name) => join(profile, table, name));
  for (const entry of journal) {
    if (!entry.tables.includes(table) || names.includes(entry.file)) continue;
    const places = [join(entryFolder(profile, entry.number), `${table}.parquet`), join(profile, table, entry.file)];
    const found = places.find((path) => fs.existsSync(path));
    if (!found) throw new UserError(`${places[1]} is missing; copy the whole profile folder, or record it again`);
    files.push(found);
  }
  return files;
}

/** The sorted names in a folder that may not exist. */
export function listFolder(folder: string): string[] {
  try {
    return fs.readdirSync(folder).sort();
  } catch (error) {
    if (errorCode(error) === "ENOENT") return [];
    throw new UserError(`cannot list ${folder} (${errorCode(error)}); check that it is a folder you may read`);
  }
}

/** 0 for a file that is gone. */
export const sizeOf = (path: string): number => fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;

function entryFolder(profile: string, number: number): string {
  return join(profile, JOURNAL_FOLDER, String(number));
}

function readEntry(profile: string, number: number): JournalEntry {
  const folder = entryFolder(profile, number);
  for (const name of [COMMITTED, SETTLED]) {
    try {
      const { file, tables, captures } = JSON.parse(fs.readFileSync(join(folder, name), "utf8"));
      if (typeof file === "string" && Array.isArray(tables) && Array.isArray(captures)) {
        return { number, settled: name === SETTLED, file: basename(file), tables, captures };
      }
    } catch {
      // It has the other name, or is reported below.
    }
  }
  throw new UserError(`${folder} is damaged or unreadable; copy the whole profile folder, or record it again`);
}

function moveIfPresent(from: string, to: string): void {
  try {
    fs.renameSync(from, to);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
  }
}

/** Windows flushes only a file that is open for writing. */
const openToSync = (path: string): number => fs.openSync(path, "r+");

/** The captures are deleted next, so what replaces them has to survive a power cut. */
function syncToDisk(path: string): void {
  const file = openToSync(path);
  try {
    fs.fsyncSync(file);
  } finally {
    fs.closeSync(file);
  }
}

/** Likewise, while the next tables are written. */
export async function syncInBackground(path: string): Promise<void> {
  const file = openToSync(path);
  await promisify(fs.fsync)(file).finally(() => fs.closeSync(file));
}
