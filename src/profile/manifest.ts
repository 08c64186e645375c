import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { attempt, errorCode, UserError } from "../errors.ts";
import { FORMAT_VERSION } from "./schema.ts";

export interface Manifest {
  format: "tidemark";
  version: number;
  /** ISO 8601, with milliseconds. Times in the tables count from here. */
  startedAt: string;
  /** The same in every rank of a job. */
  jobId: string;
  /** 16 random hexadecimal digits, which the names of this profile's files carry. Format version 1 has none. */
  id?: string;
  trace: string[];
}

export const PROFILE_ID = /^[0-9a-f]{16}$/;
export const newProfileId = (): string => randomBytes(8).toString("hex");

export const CAPTURES_FOLDER = "captures";
export const JOURNAL_FOLDER = "journal";
export const MANIFEST_FILE = "manifest.json";
/** Of the hidden folders in which an import or an export is put together. */
export const SCRATCH_PREFIX = ".tidemark-draft-";
export const MANIFEST_DRAFT_FILE = ".manifest.draft";

/** Why a folder cannot be read as a profile, apart from what a reader can do about that. */
export class ManifestError extends UserError {
  constructor(
    readonly fault: string,
    remedy: string,
  ) {
    super(`${fault}; ${remedy}`);
  }
}

function readText(folder: string): string {
  try {
    return readFileSync(join(folder, MANIFEST_FILE), "utf8").replace(/^\uFEFF/, "");
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOENT" && !existsSync(folder)) {
      throw new ManifestError(`${folder} does not exist`, "give the folder that `tidemark run` wrote");
    }
    if (code === "ENOENT" || code === "ENOTDIR" || code === "EISDIR") throw notAProfile(folder);
    throw new ManifestError(`cannot read ${folder} (${code})`, "check its permissions");
  }
}

function notAProfile(folder: string): UserError {
  return new ManifestError(`${folder} is not a Tidemark profile`, "give the folder that `tidemark run` wrote");
}

export function damagedManifest(folder: string): UserError {
  return new ManifestError(`${join(folder, MANIFEST_FILE)} is damaged`, "copy the profile again, or record a new one");
}

export function readManifest(folder: string): Manifest {
  const text = readText(folder);
  const manifest = attempt((): Partial<Manifest> | null => JSON.parse(text));
  if (manifest === undefined) throw damagedManifest(folder);
  if (manifest?.format !== "tidemark") throw notAProfile(folder);
  const { version, startedAt, jobId, id, trace } = manifest;
  if (version === undefined || !Number.isInteger(version) || version < 1) throw damagedManifest(folder);
  if (version > FORMAT_VERSION) {
    throw new ManifestError(
      `${folder} has format version ${version}, newer than the ${FORMAT_VERSION} that this Tidemark reads`,
      "upgrade Tidemark",
    );
  }
  const hasStart = typeof startedAt === "string" && !Number.isNaN(Date.parse(startedAt));
  const hasTrace = Array.isArray(trace) && trace.every((word) => typeof word === "string");
  const hasId = id === undefined ? version === 1 : typeof id === "string" && PROFILE_ID.test(id);
  if (!hasId || !hasStart || !hasTrace || typeof jobId !== "string") throw damagedManifest(folder);
  return { format: "tidemark", version, startedAt, jobId, id, trace };
}

/** Readers see the old manifest or the new one, never a part. Only one writer at a time may call this. */
export function writeManifest(folder: string, manifest: Manifest): void {
  const draft = join(folder, MANIFEST_DRAFT_FILE);
  writeFileSync(draft, `${JSON.stringify(manifest, null, 2)}\n`);
  renameSync(draft, join(folder, MANIFEST_FILE));
}
