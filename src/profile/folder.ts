/** Where a profile's files lie, and how their names tell whose they are. Format version 1 has no id in any of them. */
import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { errorCode, UserError } from "../errors.ts";
import { reachable } from "../reachable.ts";
import { CAPTURES_FOLDER, JOURNAL_FOLDER, type Manifest, PROFILE_ID, readManifest } from "./manifest.ts";
import { TABLES, type TableName } from "./schema.ts";

/** A profile on disk. Its folder may also hold files of the profiles that it replaced, or was copied over. */
export interface ProfileFolder {
  folder: string;
  manifest: Manifest;
}

export function locate(path: string): ProfileFolder {
  const folder = reachable(resolve(path));
  return { manifest: readManifest(path.includes("\uFFFD") ? folder : path), folder };
}

const CAPTURE_NAME = /^[^.].*?(?:\.([0-9a-f]{16}))?\.capture$/s;
const BATCH_FILE_NAME = /^(?:([0-9a-f]{16})-)?([1-9]\d*)-[0-9a-f]{8}\.parquet$/;

export const isTable = (name: string): name is TableName => Object.hasOwn(TABLES, name);

/** The sorted names in a folder that may not exist. */
export function listFolder(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch (error) {
    if (errorCode(error) === "ENOENT") return [];
    throw new UserError(`cannot list ${folder} (${errorCode(error)}); check that it is a folder you may read`);
  }
}

/** 0 for a file that is gone. */
export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export const journalFolder = (folder: string, id: string | undefined): string => join(folder, JOURNAL_FOLDER, id ?? "");

export const entryFolder = ({ folder, manifest }: ProfileFolder, number: number): string =>
  join(journalFolder(folder, manifest.id), String(number));

export const capturePath = ({ folder }: ProfileFolder, name: string): string => join(folder, CAPTURES_FOLDER, name);

/** The ids of the profiles that have a journal here. */
export const journalIds = (folder: string): string[] =>
  listFolder(join(folder, JOURNAL_FOLDER)).filter((name) => PROFILE_ID.test(name));

/** Ascending. */
export function entryNumbers(folder: string, id: string | undefined): number[] {
  const names = listFolder(journalFolder(folder, id)).filter((name) => /^[1-9]\d{0,8}$/.test(name));
  return names.map(Number).sort((a, b) => a - b);
}

/** The captures of any profile. */
export function listCaptures(folder: string): { name: string; id: string | undefined }[] {
  return listFolder(join(folder, CAPTURES_FOLDER)).flatMap((name) => {
    const match = CAPTURE_NAME.exec(name);
    return match ? { name, id: match[1] } : [];
  });
}

/** Its random part tells it from the batch of the same number in a copy that was finished elsewhere. */
export function newBatchFileName(id: string | undefined, number: number): string {
  return `${id ? `${id}-` : ""}${number}-${randomBytes(4).toString("hex")}.parquet`;
}

export interface ListedFile {
  table: TableName;
  name: string;
  path: string;
}

/** Whatever lies in the tables' folders. */
export function listTableFolders(folder: string): ListedFile[] {
  return listFolder(folder)
    .filter(isTable)
    .filter((table) => statSync(join(folder, table), { throwIfNoEntry: false })?.isDirectory())
    .flatMap((table) =>
      listFolder(join(folder, table)).map((name) => ({ table, name, path: join(folder, table, name) })),
    );
}

/** Those of `listed` that a batch of any profile wrote. */
export function batchFiles(folder: string, listed: ListedFile[]): (ListedFile & { id?: string; number: number })[] {
  // Without an id, a name like 2025-20250131.parquet fits the pattern too, and is a user's.
  const highestWithoutId = entryNumbers(folder, undefined).length + 1;
  return listed.flatMap((file) => {
    const [, id, number] = BATCH_FILE_NAME.exec(file.name) ?? [];
    return id || Number(number) <= highestWithoutId ? { ...file, id, number: Number(number) } : [];
  });
}
