import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { errorCode, UserError } from "../errors.ts";
import { onceUnderLock } from "../file-lock.ts";
import { makeFolder } from "../make-folder.ts";
import { readJournal } from "./journal.ts";
import { removeLeftovers, removeOtherCaptures } from "./leftovers.ts";
import {
  CAPTURES_FOLDER,
  MANIFEST_DRAFT_FILE,
  MANIFEST_FILE,
  newProfileId,
  readManifest,
  SCRATCH_PREFIX,
  writeManifest,
} from "./manifest.ts";
import { FORMAT_VERSION } from "./schema.ts";

export interface Claim {
  jobId: string;
  trace: string[];
  /** Replace another job's profile. */
  force: boolean;
}

/** Of the files and folders in which a recording notes whose the profile is. */
export const CLAIM_PREFIX = ".claim";
const LOCK_FILE = `${CLAIM_PREFIX}.lock`;

function belongsTo(folder: string, jobId: string): boolean {
  try {
    return readManifest(folder).jobId === jobId;
  } catch {
    return false;
  }
}

/** Refuses a folder that a new profile may not take. Returns whether it holds one to replace. */
export function checkRoom(folder: string, force: boolean): boolean {
  const names = readdirSync(folder).filter(
    (name) => !name.startsWith(CLAIM_PREFIX) && !name.startsWith(SCRATCH_PREFIX) && name !== MANIFEST_DRAFT_FILE,
  );
  if (names.length === 0) return false;
  if (!names.includes(MANIFEST_FILE)) {
    throw new UserError(
      `${folder} holds files and is not a profile, so it is left alone; choose another folder with -o`,
    );
  }
  try {
    readManifest(folder);
  } catch (error) {
    const [cause] = (error as Error).message.split("; ");
    throw new UserError(`${cause}, so it is left alone; choose another folder with -o`);
  }
  if (!force)
    throw new UserError(`${folder} already holds a profile; choose another with -o, or replace it with --force`);
  return true;
}

function explained(folder: string, error: unknown): unknown {
  const code = errorCode(error);
  if (code === undefined) return error;
  if (code === "EEXIST") return new UserError(`${folder} exists and is not a folder; choose another name with -o`);
  return new UserError(`cannot write to ${folder} (${code}); choose a folder that you can write to with -o`);
}

/** Makes `folder` this job's profile. All ranks of a job may call it at once. Returns whether it made the folder. */
export async function claimProfile(folder: string, { jobId, trace, force }: Claim): Promise<boolean> {
  try {
    const created = makeFolder(folder);
    await onceUnderLock(
      join(folder, LOCK_FILE),
      () => belongsTo(folder, jobId),
      () => {
        checkRoom(folder, force);
        const id = newProfileId();
        const startedAt = new Date().toISOString();
        writeManifest(folder, { format: "tidemark", version: FORMAT_VERSION, startedAt, jobId, id, trace });
        const journal = readJournal({ folder, manifest: readManifest(folder) });
        removeLeftovers(journal);
        removeOtherCaptures(journal);
      },
    );
    makeFolder(join(folder, CAPTURES_FOLDER));
    return created;
  } catch (error) {
    throw explained(folder, error);
  }
}

/** Claims STEM.tidemark or, if that is taken, the first free one of STEM-2.tidemark, STEM-3.tidemark... */
export async function claimNewProfile(stem: string, claim: Claim): Promise<string> {
  for (let number = 1; ; number++) {
    const folder = `${stem}${number === 1 ? "" : `-${number}`}.tidemark`;
    try {
      mkdirSync(folder);
    } catch (error) {
      if (existsSync(folder)) continue;
      throw explained(folder, error);
    }
    await claimProfile(folder, claim);
    return folder;
  }
}
