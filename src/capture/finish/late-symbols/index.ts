/** Gives a finished profile the symbols that were not at hand when it was first read. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { commit, settledJournal } from "../../../profile/commit.ts";
import type { Journal } from "../../../profile/journal.ts";
import { Profile } from "../../../profile/profile.ts";
import type { Progress } from "../../../progress.ts";
import { downloadDebugFiles } from "../../../symbols/debuginfod.ts";
import { withLock } from "../lock.ts";
import { takeBetterSymbols } from "./better-symbols.ts";
import { nameChainsAgain } from "./chain-names.ts";
import { disassembleAgain } from "./machine-code.ts";
import { Revision } from "./revision.ts";
import { dropUnusedStacks, readKeptCaptures, trimAllocators } from "./stacks.ts";
import { storedBinaries } from "./stored-code.ts";

/** It writes only if it has found something. Returns what went wrong with debuginfod's servers. */
export async function addLateSymbols(journal: Journal, progress: Progress): Promise<string[]> {
  const profile = await Profile.load(journal);
  try {
    const binaries = await storedBinaries(profile.database);
    const inStacks = binaries.flatMap(({ modules, places }) => (places.length > 0 && modules[0]!.identity) || []);
    const problems = await downloadDebugFiles(inStacks, progress);

    const revision = new Revision(profile.database);
    const changed = await takeBetterSymbols(binaries, revision, progress);
    const places = binaries.flatMap((binary) => binary.places);
    const { hasChanged, spent } = await readKeptCaptures(journal, places, changed.size > 0, revision, progress);
    if ((await trimAllocators(places, revision)) || hasChanged) await dropUnusedStacks(revision);
    await disassembleAgain(binaries, changed, revision);
    await nameChainsAgain(binaries, revision);
    if (revision.isEmpty) return problems;

    const added = await withLock(journal.folder, progress, async (staging) =>
      commit(journal, [await revision.stage(join(staging, "batch"))]),
    );
    const latest = settledJournal(journal);
    // Another reader has added a batch, whose rows the revised tables lack.
    if (added.length === 0) return await addLateSymbols(latest, progress);
    for (const path of spent) rmSync(path, { force: true });
    return problems;
  } finally {
    profile.close();
  }
}
