import { cpSync, readdirSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { finishProfile, openProfile } from "../../src/capture/finish/open-profile.ts";
import { capturesIn } from "../clusters/support.ts";
import { ROOT, scratch } from "../support/index.ts";
import { quiet } from "./stored.ts";

export function copyOf(profile: string): string {
  const copy = join(scratch(), "copy.tidemark");
  cpSync(profile, copy, { recursive: true });
  return copy;
}

export const version1 = (name: string) => copyOf(join(ROOT, "tests/fixtures/version-1", name));

export async function finished(profile: string): Promise<string> {
  await finishProfile(profile, false, quiet);
  return profile;
}

/** Leaves the profile as `tidemark env` would, with no list of the captures that it must have. */
function unlisted(profile: string): string {
  for (const name of readdirSync(profile)) if (name.startsWith(".claim-captures-")) rmSync(join(profile, name));
  return profile;
}

/** Finishes a raw profile as if its captures had ended one by one. The last `left` stay raw. */
export async function finishedInBatches(profile: string, left = 0): Promise<string> {
  const aside = scratch();
  const paths = capturesIn(unlisted(profile));
  for (const path of paths) renameSync(path, join(aside, basename(path)));
  for (const [index, path] of paths.entries()) {
    renameSync(join(aside, basename(path)), path);
    if (index < paths.length - left) await finished(profile);
  }
  return profile;
}

/** The number of processes, and of the bytes that they allocated. */
export async function totals(folder: string): Promise<number[]> {
  const profile = await openProfile(folder, quiet);
  const sql = "SELECT (SELECT count(*) FROM processes), sum(bytes)::BIGINT FROM sites";
  const [row] = await profile.database.rows(sql).finally(() => profile.close());
  return Object.values(row!);
}

/** The same as a Python expression, for the profile `p[index]`. */
export const pythonTotals = (index: number) =>
  `(lambda t: [len(t['processes']), int(t['sites']['bytes'].sum())])(tidemark.load(p[${index}]).tables)`;
