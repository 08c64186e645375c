import { mkdirSync, mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { errorCode, UserError } from "../errors.ts";
import { makeFolder } from "../make-folder.ts";
import { CAPTURES_FOLDER } from "../profile/manifest.ts";

/** Makes this run's own folder in `place`, which collectors take for a profile. The supervisor empties and removes it. */
export function makeScratch(place: string): string {
  if (place === "") throw new UserError("--scratch is empty; name a folder on the node, such as /tmp");
  try {
    makeFolder(place);
    const folder = mkdtempSync(join(resolve(place), "tidemark-"));
    mkdirSync(join(folder, CAPTURES_FOLDER));
    return folder;
  } catch (error) {
    throw new UserError(
      `cannot write to ${place} (${errorCode(error)}); give --scratch a folder that you can write to`,
    );
  }
}
