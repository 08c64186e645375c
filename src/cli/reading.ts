import { setFlagsFromString } from "node:v8";
import { Presets, SingleBar } from "cli-progress";
import { Selection } from "../analysis/selection.ts";
import { openProfile } from "../capture/finish/open-profile.ts";
import type { Profile } from "../profile/profile.ts";
import type { Progress } from "../progress.ts";
import { type SelectionFlags, selectionOptions } from "./reading-options.ts";

/** Work that is quicker than this needs no bar. */
const QUIET_MS = 400;

/** Opens a profile, showing progress on a terminal, and prints what `answer` makes of it, or saves it as `output`. */
export async function printFromProfile(
  path: string,
  answer: (profile: Profile) => Promise<string>,
  output?: string,
): Promise<void> {
  const text = await withProgress(async (progress) => {
    const profile = await withoutInlining(() => openProfile(path, progress));
    try {
      progress("Analysing", 0, 1);
      return await answer(profile);
    } finally {
      profile.close();
    }
  });
  if (output === undefined) return void process.stdout.write(text);
  const { writeOutput } = await import("../formats/export/output.ts");
  await writeOutput(output, false, async function* () {
    yield text;
  });
}

export function printFromSelection(
  path: string,
  options: SelectionFlags,
  answer: (selection: Selection) => Promise<string>,
  output?: string,
): Promise<void> {
  const narrowing = selectionOptions(options);
  return printFromProfile(
    path,
    async (profile) => {
      const selection = await Selection.create(profile, narrowing);
      try {
        return await answer(selection);
      } finally {
        selection.close();
      }
    },
    output,
  );
}

/** Finishing captures makes hundreds of functions hot for a moment each. Inlining them costs V8 a fifth of the whole. */
export async function withoutInlining<T>(work: () => Promise<T>): Promise<T> {
  setFlagsFromString("--no-turbo-inlining");
  return work().finally(() => setFlagsFromString("--turbo-inlining"));
}

export async function withProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return work(() => {});
  // With `linewrap` the bar leaves the terminal's modes alone, so an interrupt has nothing to restore.
  const bar = new SingleBar(
    { format: "{step} {bar} {percentage}%", barsize: 24, clearOnComplete: true, linewrap: true },
    Presets.shades_classic,
  );
  const began = Date.now();
  try {
    return await work((step, done, total) => {
      if (Date.now() - began < QUIET_MS) return;
      if (!bar.isActive) bar.start(total, done, { step });
      bar.setTotal(total);
      bar.update(done, { step });
    });
  } finally {
    bar.stop();
  }
}
