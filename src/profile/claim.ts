/** Whether an import may take a folder. A recording asks the supervisor, which has the same rules. */
import { readdirSync } from "node:fs";
import { UserError } from "../errors.ts";
import { MANIFEST_DRAFT_FILE, MANIFEST_FILE, ManifestError, readManifest, SCRATCH_PREFIX } from "./manifest.ts";

/** Of the files and folders in which the supervisor notes whose the profile is. */
export const CLAIM_PREFIX = ".claim";

/** Refuses a folder that a new profile may not take. */
export function checkRoom(folder: string, force: boolean): void {
  const names = readdirSync(folder).filter(
    (name) => !name.startsWith(CLAIM_PREFIX) && !name.startsWith(SCRATCH_PREFIX) && name !== MANIFEST_DRAFT_FILE,
  );
  if (names.length === 0) return;
  if (!names.includes(MANIFEST_FILE)) {
    throw new UserError(
      `${folder} holds files and is not a profile, so it is left alone; choose another folder with -o`,
    );
  }
  try {
    readManifest(folder);
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    throw new UserError(`${error.fault}, so it is left alone; choose another folder with -o`);
  }
  if (!force)
    throw new UserError(`${folder} already holds a profile; choose another with -o, or replace it with --force`);
}
