/**
 * How batches join a profile, so that neither a kill nor a second reader loses or doubles a capture.
 *
 * A batch is written to a private folder, which is then renamed to journal/ID/N, N being one more than the last that its
 * writer saw. That rename is the commit. It fails if another reader took N, since N is never empty. Afterwards anyone
 * may settle the entry: move its files to the tables' folders, delete the captures that it stores, and mark it.
 */
import * as fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { sumOfFile } from "../checksum.ts";
import { errorCode } from "../errors.ts";
import { capturePath, entryFolder, journalFolder, newBatchFileName, type ProfileFolder } from "./folder.ts";
import { checkFiles, type Journal, readJournal } from "./journal.ts";
import { COMMITTED, type EntryContents, type JournalEntry, SETTLED, writeEntry } from "./journal-entry.ts";
import { removeLeftovers } from "./leftovers.ts";

/** A batch in a private folder, which holds TABLE.parquet for each of its tables. */
export interface Staged extends Omit<EntryContents, "file" | "previous" | "sums"> {
  folder: string;
}

/** Adds batches, in order, to the journal as it was read. Returns their entries, up to a number that another reader took. */
export function commit(journal: Journal, batches: Staged[]): JournalEntry[] {
  const { manifest } = journal;
  fs.mkdirSync(journalFolder(journal.folder, manifest.id), { recursive: true });
  const added: JournalEntry[] = [];
  for (const { folder, ...batch } of batches) {
    const number = journal.length + added.length + 1;
    const contents: EntryContents = {
      file: newBatchFileName(manifest.id, number),
      previous: (added.at(-1) ?? journal.entries.at(-1))?.file ?? null,
      ...batch,
      sums: Object.fromEntries(batch.tables.map((table) => [table, sumOfFile(join(folder, `${table}.parquet`))])),
    };
    syncToDisk(writeEntry(folder, manifest, contents));
    try {
      fs.renameSync(folder, entryFolder(journal, number));
    } catch (error) {
      if (errorCode(error) === "ENOTEMPTY" || errorCode(error) === "EEXIST") break;
      throw error;
    }
    added.push({ ...contents, number, settled: false });
  }
  return added;
}

/** Every step may be repeated, and by several readers at once. */
export function settle(profile: ProfileFolder, entry: JournalEntry): void {
  const folder = entryFolder(profile, entry.number);
  for (const table of entry.tables) {
    fs.mkdirSync(join(profile.folder, table), { recursive: true });
    moveIfPresent(join(folder, `${table}.parquet`), join(profile.folder, table, entry.file));
  }
  for (const name of entry.captures) {
    if (entry.kept?.[name] === undefined) fs.rmSync(capturePath(profile, name), { force: true });
    else moveIfPresent(capturePath(profile, name), join(folder, name));
  }
  moveIfPresent(join(folder, COMMITTED), join(folder, SETTLED));
}

/** Commits and settles batches, and returns the journal as it is then. */
export function store(journal: Journal, batches: Staged[]): Journal {
  return settleAll(journal, commit(journal, batches));
}

/** The journal, once the entries that a killed reader left are settled. */
export function settledJournal(profile: ProfileFolder): Journal {
  const journal = readJournal(profile);
  const unsettled = journal.entries.filter(({ settled }) => !settled);
  if (unsettled.length === 0) return journal;
  // Their captures are deleted next.
  checkFiles(journal);
  return settleAll(journal, unsettled);
}

function settleAll(profile: ProfileFolder, entries: JournalEntry[]): Journal {
  for (const entry of entries) settle(profile, entry);
  const journal = settledJournal(profile);
  removeLeftovers(journal);
  return journal;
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

/** The captures, or a replaced profile, are deleted next, so what replaces them has to survive a power cut. */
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
