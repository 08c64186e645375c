import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CaptureFile } from "../capture/capture-file.ts";
import { PACKAGE_ROOT } from "../package-root.ts";
import { CAPTURES_FOLDER } from "../profile/manifest.ts";

/** Records a real program, as a user would. A run that failed has no captures. */
export function trialRun(trace: string, command: string[]): { captures: CaptureFile[]; failure?: string } {
  const profile = mkdtempSync(join(tmpdir(), "tidemark-doctor-"));
  try {
    const words = ["run", "--raw", "--trace", trace, "-o", profile, "--", ...command];
    const { error, stderr, signal, status } = spawnSync(join(PACKAGE_ROOT, "bin/tidemark"), words, {
      encoding: "utf8",
    });
    if (status !== 0)
      return { captures: [], failure: error?.message ?? String(stderr.trim().split("\n")[0] || signal || status) };
    const folder = join(profile, CAPTURES_FOLDER);
    return { captures: readdirSync(folder).map((name) => CaptureFile.read(join(folder, name))) };
  } finally {
    rmSync(profile, { recursive: true, force: true });
  }
}
