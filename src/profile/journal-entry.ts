/** The file that describes one batch. python/tidemark/_journal.py reads and writes it too. */
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { crc32, type FileSum } from "../checksum.ts";
import { errorCode, UserError } from "../errors.ts";
import { entryFolder, type ProfileFolder } from "./folder.ts";
import { damagedManifest, type Manifest } from "./manifest.ts";
import type { TableName } from "./schema.ts";

export const COMMITTED = "committed.json";
export const SETTLED = "settled.json";

export const COPY_AGAIN = "copy the whole profile folder again, or record a new one";

/** An entry that Tidemark 0.1.0 wrote has only the first three. */
export interface EntryContents {
  /** The name of its file in each table's folder. */
  file: string;
  tables: TableName[];
  /** The names of the captures that it stores. */
  captures: string[];
  /** The `file` of the entry that it follows, or null for the first. */
  previous?: string | null;
  sums?: Partial<Record<TableName, FileSum>>;
  /** The tables whose earlier files it takes the place of. */
  replaces?: TableName[];
  /** The CRC-32 of each capture that does not show its process's end, so that a later copy may hold more. */
  unended?: Record<string, number>;
  /** The CRC-32 of each capture that is kept in the entry's folder, to be read again once its binaries are found. */
  kept?: Record<string, number>;
}

export interface JournalEntry extends EntryContents {
  number: number;
  settled: boolean;
}

/** What the tables' meaning depends on. */
const essentials = ({ startedAt, jobId, trace }: Manifest) => ({ startedAt, jobId, trace });

const checkOf = (fields: object): number => crc32(Buffer.from(JSON.stringify(fields)));

/** Returns the file's path. */
export function writeEntry(folder: string, manifest: Manifest, contents: EntryContents): string {
  const fields = { ...contents, manifest: essentials(manifest) };
  const path = join(folder, COMMITTED);
  writeFileSync(path, JSON.stringify({ ...fields, check: checkOf(fields) }));
  return path;
}

export function readEntry(profile: ProfileFolder, number: number): JournalEntry {
  const folder = entryFolder(profile, number);
  // In this order, since another reader may rename the first to the second.
  const [committed, settled] = [COMMITTED, SETTLED].map((name) => readContents(join(folder, name), profile));
  const contents = committed ?? settled;
  if (!contents) throw new UserError(`${join(folder, SETTLED)} is missing; ${COPY_AGAIN}`);
  if (settled && settled.file !== contents.file) throw mixed(folder);
  return { ...contents, number, settled: !committed };
}

export function mixed(path: string): UserError {
  return new UserError(`${path} belongs to another copy of this profile; copy the profile into an empty folder`);
}

function readContents(path: string, { folder, manifest }: ProfileFolder): EntryContents | undefined {
  const damaged = () => new UserError(`${path} is damaged or unreadable; ${COPY_AGAIN}`);
  let parsed: EntryContents & { manifest?: object; check?: number };
  try {
    parsed = { ...JSON.parse(new TextDecoder().decode(readFileSync(path))) };
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw damaged();
  }
  const { check, ...fields } = parsed;
  if (manifest.id || check !== undefined || fields.manifest) {
    if (check !== checkOf(fields)) throw damaged();
    if (!isDeepStrictEqual(fields.manifest, essentials(manifest))) throw damagedManifest(folder);
  }
  const { file, tables, captures } = fields;
  if (!Array.isArray(tables) || !Array.isArray(captures)) throw damaged();
  const isPlainName = (name: unknown): boolean =>
    typeof name === "string" && /^[^.]/.test(name) && name === basename(name);
  if (![file, ...tables, ...captures].every(isPlainName)) throw damaged();
  return fields;
}
