import { join, resolve } from "node:path";
import { errorCode, UserError } from "../../errors.ts";
import { commitStaged, type JournalEntry, lastNumber, listFolder, readJournal, settle } from "../../profile/journal.ts";
import { CAPTURES_FOLDER, type Manifest, readManifest } from "../../profile/manifest.ts";
import { Profile } from "../../profile/profile.ts";
import type { RowSink } from "../../profile/schema.ts";
import type { Progress } from "../../progress.ts";
import { type Capture, type CaptureState, checkLiveness } from "./liveness.ts";
import { clearDeadHolders, withLock } from "./lock.ts";

const CANNOT_WRITE = ["EACCES", "EPERM", "EROFS", "ENOSPC", "EDQUOT", "EFBIG"];
/** DuckDB's errors have no code. */
const ENGINE_CANNOT_WRITE = /^IO Error/;
const SILENT = {
  code: "job-silent",
  message:
    "the job has written nothing for minutes, so it is shown as killed; unless it is only suspended, " +
    "store it for good with `tidemark finish --ended`",
};

/** Finishes the captures of dead processes, then opens the profile with the remaining captures read into memory. */
export async function openProfile(path: string, progress: Progress): Promise<Profile> {
  const manifest = readManifest(path);
  const folder = resolve(path);
  for (;;) {
    // What cannot be stored stays a capture, and is read into memory.
    await finishCaptures(folder, manifest, ["ended"], progress).catch((error) => {
      if (!cannotWrite(error)) throw error;
    });
    const journal = readJournal(folder);
    const captures = unfinishedCaptures(folder, journal);
    const unstored = captures.length > 0 ? captureReader(captures, manifest, progress) : undefined;
    const profile = await Profile.load(folder, manifest, journal, unstored);
    // Had another reader committed meanwhile, a capture could be here twice, or not at all.
    if (readJournal(folder).length === journal.length) return profile;
    profile.close();
  }
}

/** Returns the captures that are left. `hasEnded` is the user's word for the processes of other machines. */
export async function finishProfile(path: string, hasEnded: boolean, progress: Progress): Promise<Capture[]> {
  const manifest = readManifest(path);
  const folder = resolve(path);
  try {
    await finishCaptures(folder, manifest, hasEnded ? ["ended", "silent", "unseen"] : ["ended"], progress);
  } catch (error) {
    if (!cannotWrite(error)) throw error;
    throw new UserError(`cannot write to ${path} (${errorCode(error) ?? "EIO"}); copy it to where you can`);
  }
  return unfinishedCaptures(folder, readJournal(folder));
}

function cannotWrite(error: unknown): boolean {
  return CANNOT_WRITE.includes(errorCode(error) ?? "") || ENGINE_CANNOT_WRITE.test((error as Error).message);
}

async function finishCaptures(
  folder: string,
  manifest: Manifest,
  states: CaptureState[],
  progress: Progress,
): Promise<void> {
  const due = (journal: JournalEntry[]): Capture[] =>
    unfinishedCaptures(folder, journal).flatMap(({ path, state }) =>
      states.includes(state) ? { path, state: "ended" } : [],
    );
  const seen = settledJournal(folder);
  const found = due(seen);
  if (found.length === 0) return clearDeadHolders(folder);
  await withLock(folder, progress, async (staging) => {
    const journal = settledJournal(folder);
    const ended = journal.length === seen.length ? found : due(journal);
    if (ended.length === 0) return;
    const { stageCaptures } = await import("./stage.ts");
    const paths = ended.map(({ path }) => path);
    const batches = await stageCaptures(paths, manifest, staging, progress);
    // If another reader takes a number, its entry may replace the same captures.
    batches.every((staged, index) => commitStaged(folder, lastNumber(journal) + 1 + index, staged));
    settledJournal(folder);
  });
}

function settledJournal(folder: string): JournalEntry[] {
  const journal = readJournal(folder);
  for (const entry of journal) if (!entry.settled) settle(folder, entry);
  return journal;
}

function unfinishedCaptures(folder: string, journal: JournalEntry[]): Capture[] {
  const replaced = new Set(journal.flatMap((entry) => (entry.settled ? [] : entry.captures)));
  const names = listFolder(join(folder, CAPTURES_FOLDER)).filter(
    (name) => name.endsWith(".capture") && !name.startsWith(".") && !replaced.has(name),
  );
  return checkLiveness(names.map((name) => join(folder, CAPTURES_FOLDER, name)));
}

function captureReader(captures: Capture[], manifest: Manifest, progress: Progress): (sink: RowSink) => Promise<void> {
  return async (sink) => {
    const { readCaptures } = await import("../read-captures.ts");
    const files = captures.map(({ path, state }) => ({ path, live: state === "running" || state === "unseen" }));
    await readCaptures(files, manifest, sink, progress);
    if (captures.some(({ state }) => state === "silent")) sink.add("warnings", { process_id: null, ...SILENT });
  };
}
