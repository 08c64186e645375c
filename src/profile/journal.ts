/**
 * A profile is what its journal says: the files that its entries name, and those of its captures that no entry stores.
 *
 * Each entry names the one that it follows. When two copies of a run are finished apart and one is copied over the
 * other, the entries that were not overwritten follow none of the new ones. They keep their numbers, and are passed over.
 */

import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { type FileSum, sumOfFile } from "../checksum.ts";
import { errorCode, UserError } from "../errors.ts";
import { expectedCaptures, missingCapture } from "./capture-list.ts";
import {
  batchFiles,
  capturePath,
  entryFolder,
  entryNumbers,
  journalIds,
  type ListedFile,
  listCaptures,
  listFolder,
  listTableFolders,
  type ProfileFolder,
} from "./folder.ts";
import { COPY_AGAIN, type JournalEntry, mixed, readEntry } from "./journal-entry.ts";
import { damagedManifest } from "./manifest.ts";
import type { TableName } from "./schema.ts";
import { importedFiles, isImportOfVersion1, sparkFiles } from "./unjournalled.ts";

export interface TableFile {
  table: TableName;
  path: string;
  /** Format version 1 has none. */
  sum?: FileSum;
}

export interface Journal extends ProfileFolder {
  /** The highest number that is taken. */
  length: number;
  /** Those that count, in order. */
  entries: JournalEntry[];
  files: TableFile[];
  /** The names of the captures that are still to be stored. */
  unstored: string[];
}

/** Refuses a journal that is damaged or incomplete. It does not open the tables' files: `checkFiles` does. */
export function readJournal({ folder, manifest }: ProfileFolder): Journal {
  const profile = { folder, manifest };
  const listed = listTableFolders(folder);
  if (isImportOfVersion1(manifest))
    return { ...profile, length: 0, entries: [], files: importedFiles(listed), unstored: [] };

  const expected = expectedCaptures(profile);
  const allCaptures = listCaptures(folder);
  const captures = allCaptures.flatMap(({ name, id }) => (id === manifest.id ? name : []));
  const batches = batchFiles(folder, listed);
  const numbers = entryNumbers(folder, manifest.id);
  const ids = new Set([...journalIds(folder), ...[...allCaptures, ...batches].map(({ id }) => id)]);
  if (!ids.has(manifest.id) && [...ids].some((id) => differsInOneDigit(id, manifest.id))) throw damagedManifest(folder);

  const gap = numbers.findIndex((number, index) => number !== index + 1);
  if (gap >= 0 || batches.some(({ id, number }) => id === manifest.id && number > numbers.length)) {
    const missing = entryFolder(profile, (gap >= 0 ? gap : numbers.length) + 1);
    throw new UserError(`${missing} is missing; ${COPY_AGAIN}`);
  }
  const all = numbers.map((number) => readEntry(profile, number));
  const { entries, stored } = chainOf(all);
  const present = new Set(captures);
  // An entry may be passed over only if no process is lost with it.
  const needed = all.find((entry) => entry.captures.some((name) => !stored.has(name) && !present.has(name)));
  if (needed) throw mixed(entryFolder(profile, needed.number));
  const missing = expected.find((name) => !stored.has(name) && !present.has(name));
  if (missing !== undefined) throw missingCapture(profile, missing);
  for (const name of captures) checkReappeared(capturePath(profile, name), stored.get(name));

  const isReduced = !manifest.id && stored.size === 0 && captures.length === 0;
  const files = filesOf(profile, entries, isReduced ? sparkFiles(listed) : []);
  return { ...profile, length: all.length, entries, files, unstored: captures.filter((name) => !stored.has(name)) };
}

/** Refuses a profile if one of its files is missing, or is not as it was written. */
export function checkFiles({ files }: Journal): void {
  for (const { path, sum } of files) {
    const found = sum && sumIfPresent(path);
    if (sum ? !found : !existsSync(path)) throw new UserError(`${path} is missing; ${COPY_AGAIN}`);
    if (found?.bytes !== sum?.bytes) {
      throw new UserError(`${path} is damaged: it has ${found?.bytes} bytes, and not ${sum?.bytes}; ${COPY_AGAIN}`);
    }
    if (found?.crc32 !== sum?.crc32) throw new UserError(`${path} is damaged: its checksum is wrong; ${COPY_AGAIN}`);
  }
}

/** Files that another reader is moving look like damage. So a refusal stands only if the journal has stood still. */
export async function despiteOtherReaders<T>(profile: ProfileFolder, work: () => Promise<T> | T): Promise<T> {
  const state = (): string =>
    entryNumbers(profile.folder, profile.manifest.id)
      .map((number) => listFolder(entryFolder(profile, number)))
      .join("/");
  for (;;) {
    const before = state();
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof UserError) || state() === before) throw error;
    }
  }
}

/** Two random ids never do. */
function differsInOneDigit(first = "", second = ""): boolean {
  return first.length === second.length && [...first].filter((digit, at) => digit !== second[at]).length === 1;
}

/** The entries that count, and the one of them that stores each capture. */
function chainOf(all: JournalEntry[]): { entries: JournalEntry[]; stored: Map<string, JournalEntry> } {
  const entries: JournalEntry[] = [];
  const stored = new Map<string, JournalEntry>();
  for (const entry of all) {
    const follows =
      entry.previous === undefined
        ? !entry.captures.some((name) => stored.has(name))
        : entry.previous === (entries.at(-1)?.file ?? null);
    if (!follows) continue;
    entries.push(entry);
    for (const name of entry.captures) stored.set(name, entry);
  }
  return { entries, stored };
}

/** A capture that was stored before its end may come back with more in it, and nothing tells which is the later. */
function checkReappeared(path: string, entry: JournalEntry | undefined): void {
  const stored = entry?.settled ? entry.unended?.[basename(path)] : undefined;
  if (stored === undefined || (sumIfPresent(path)?.crc32 ?? stored) === stored) return;
  throw new UserError(
    `${path} differs from the capture that was stored under its name, so one of them was copied too early; ` +
      "copy the profile into an empty folder, or delete that file to keep the stored figures",
  );
}

function filesOf(profile: ProfileFolder, entries: JournalEntry[], unjournalled: ListedFile[]): TableFile[] {
  let files: TableFile[] = unjournalled;
  for (const entry of entries) {
    const { replaces } = entry;
    if (replaces) files = files.filter(({ table }) => !replaces.includes(table));
    for (const table of entry.tables) {
      const staged = join(entryFolder(profile, entry.number), `${table}.parquet`);
      const path = !entry.settled && existsSync(staged) ? staged : join(profile.folder, table, entry.file);
      files.push({ table, path, sum: entry.sums?.[table] });
    }
  }
  return files;
}

export function sumIfPresent(path: string): FileSum | undefined {
  try {
    return sumOfFile(path);
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw new UserError(`cannot read ${path} (${errorCode(error)}); check that it is a file you may read`);
  }
}
