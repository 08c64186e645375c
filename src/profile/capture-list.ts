/** At its end, `run` lists the captures that are in the profile. So a copy that lacks one of them can be told. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../errors.ts";
import { capturePath, type ProfileFolder } from "./folder.ts";

/** Call before the captures are listed, so that a `run` which ends meanwhile does not seem to have lost any. */
export function expectedCaptures({ folder, manifest }: ProfileFolder): string[] {
  const path = listPath({ folder, manifest });
  // The last line may still be being written.
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
}

export function missingCapture(profile: ProfileFolder, name: string): UserError {
  const remedy = `copy the whole profile folder again, or delete ${listPath(profile)} to read the rest`;
  return new UserError(`${capturePath(profile, name)} is missing; ${remedy}`);
}

const listPath = ({ folder, manifest }: ProfileFolder): string => join(folder, `.claim-captures-${manifest.id}`);
