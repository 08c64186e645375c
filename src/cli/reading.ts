import { setFlagsFromString } from "node:v8";
import { Scope, Selection, type SelectionOptions } from "../analysis/selection.ts";
import { openProfile, openWhileFinishing } from "../capture/finish/open-profile.ts";
import type { Profile } from "../profile/profile.ts";
import type { Progress } from "../progress.ts";
import { print } from "./print.ts";
import { withProgress } from "./progress-bar.ts";
import { type SelectionFlags, selectionOptions } from "./reading-options.ts";

/** Keeps a profile open for `work`, showing progress on a terminal. `work` calls `endProgress` before it prints. */
export function withProfile<T>(
  path: string,
  work: (profile: Profile, progress: Progress, endProgress: () => void) => Promise<T>,
  open = openProfile,
): Promise<T> {
  return withProgress(async (progress, endProgress) => {
    const profile = await withoutInlining(() => open(path, progress));
    try {
      progress("Analysing", 0, 1);
      return await work(profile, progress, endProgress);
    } finally {
      profile.close();
      await profile.fingerprint;
    }
  });
}

/** `withoutStacks` promises that `work` uses only what a `Scope` has. */
export function withSelection<T>(
  path: string,
  narrowing: SelectionOptions,
  work: (selection: Selection, endProgress: () => void) => Promise<T>,
  withoutStacks = false,
): Promise<T> {
  return withProfile(
    path,
    async (profile, progress, endProgress) => {
      const selection = withoutStacks
        ? ((await Scope.create(profile, narrowing)) as Selection)
        : await Selection.create(profile, narrowing, progress);
      try {
        return await work(selection, endProgress);
      } finally {
        selection.close();
      }
    },
    openWhileFinishing,
  );
}

export async function printFromSelection(
  path: string,
  options: SelectionFlags,
  answer: (selection: Selection) => Promise<string>,
  withoutStacks = false,
): Promise<void> {
  await print(await withSelection(path, selectionOptions(options), answer, withoutStacks));
}

/** Finishing captures makes hundreds of functions hot for a moment each. Inlining them costs V8 a fifth of the whole. */
export async function withoutInlining<T>(work: () => Promise<T>): Promise<T> {
  setFlagsFromString("--no-turbo-inlining");
  return work().finally(() => setFlagsFromString("--turbo-inlining"));
}
