/** Removes the files that Tidemark wrote and the profile no longer counts, so that other tools can read whole folders. */
import { lstatSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import {
  batchFiles,
  capturePath,
  entryNumbers,
  isTable,
  journalFolder,
  journalIds,
  listCaptures,
  listFolder,
  listTableFolders,
  type ProfileFolder,
} from "./folder.ts";
import type { Journal } from "./journal.ts";
import { COMMITTED, SETTLED } from "./journal-entry.ts";
import { readManifest } from "./manifest.ts";
import { importedFiles, isImportOfVersion1, sparkFiles, sparkMarks } from "./unjournalled.ts";

/** Those are other profiles' tables and journals, other copies' batches, and captures that came back. `journal` is settled. */
export function removeLeftovers(journal: Journal): void {
  const { folder, manifest } = journal;
  const listed = listTableFolders(folder);
  const isOther = (id: string | undefined): boolean => id !== manifest.id || isImportOfVersion1(manifest);
  const counted = new Set(journal.files.map(({ path }) => path));
  const tables = [
    // A higher number is that of a batch which another reader has added meanwhile.
    ...batchFiles(folder, listed).filter(({ id, number }) => isOther(id) || number <= journal.length),
    ...importedFiles(listed),
    ...sparkFiles(listed),
    // Readers skip these, so in version 1 they may stay with the tables that still count.
    ...(manifest.id ? sparkMarks(listed) : []),
  ].flatMap(({ path }) => (counted.has(path) ? [] : path));
  const otherIds = [undefined, ...journalIds(folder)].filter(isOther);
  const entries = otherIds.flatMap((id) => entryFiles(folder, id));
  const present = new Set(listCaptures(folder).map(({ name }) => name));
  const stored = journal.entries.flatMap(({ captures }) => captures.filter((name) => present.has(name)));

  // Had --force replaced the profile meanwhile, the other files would be the new profile's.
  if (readManifest(folder).id !== manifest.id) return;
  for (const path of [...tables, ...entries]) removeInside(folder, path);
  for (const name of stored) rmSync(capturePath(journal, name), { force: true });
}

/** The tables and the journal of a profile that could not be completed. */
export function removeStored({ folder, manifest }: ProfileFolder): void {
  const tables = batchFiles(folder, listTableFolders(folder)).flatMap(({ id, path }) =>
    id === manifest.id ? path : [],
  );
  for (const path of [...tables, ...entryFiles(folder, manifest.id)]) removeInside(folder, path);
}

/** For whoever replaces a profile. A reader leaves them, since they may be those of a job that still runs. */
export function removeOtherCaptures(profile: ProfileFolder): void {
  for (const { name, id } of listCaptures(profile.folder)) {
    const path = capturePath(profile, name);
    if (id !== profile.manifest.id && isInside(profile.folder, path)) rmSync(path, { force: true });
  }
}

function entryFiles(folder: string, id: string | undefined): string[] {
  const isOurs = (name: string): boolean =>
    name === COMMITTED ||
    name === SETTLED ||
    name.endsWith(".capture") ||
    (name.endsWith(".parquet") && isTable(name.slice(0, -".parquet".length)));
  return entryNumbers(folder, id).flatMap((number) => {
    const entry = join(journalFolder(folder, id), String(number));
    const names = listFolder(entry);
    return names.includes(COMMITTED) || names.includes(SETTLED)
      ? names.filter(isOurs).map((name) => join(entry, name))
      : [];
  });
}

/** Whether it is a file that no link leads to. */
function isInside(folder: string, path: string): boolean {
  const status = (each: string) => lstatSync(each, { throwIfNoEntry: false });
  return !status(path)?.isDirectory() && foldersAbove(folder, path).every((each) => status(each)?.isDirectory());
}

/** Those inside `folder`, innermost first. */
function foldersAbove(folder: string, path: string): string[] {
  const parent = dirname(path);
  return relative(folder, parent) === "" ? [] : [parent, ...foldersAbove(folder, parent)];
}

/** Removes the folders too that this leaves empty. */
function removeInside(folder: string, path: string): void {
  if (!isInside(folder, path)) return;
  rmSync(path, { force: true });
  try {
    for (const each of foldersAbove(folder, path)) rmdirSync(each);
  } catch {
    // Something else is in it.
  }
}
