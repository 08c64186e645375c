import { basename, join, resolve } from "node:path";
import { errorCode } from "../../errors.ts";
import { Batch } from "../../profile/batch.ts";
import { Database } from "../../profile/database.ts";
import {
  CAPTURES_FOLDER,
  commitBatch,
  type JournalEntry,
  listFolder,
  readJournal,
  settle,
} from "../../profile/journal.ts";
import { type Manifest, readManifest } from "../../profile/manifest.ts";
import { Profile } from "../../profile/profile.ts";
import type { RowSink } from "../../profile/schema.ts";
import type { Progress } from "../../progress.ts";
import { type Capture, checkLiveness } from "./liveness.ts";
import { withLock } from "./lock.ts";

const CANNOT_WRITE = ["EACCES", "EPERM", "EROFS", "ENOSPC", "EDQUOT", "EFBIG"];
/** DuckDB's errors have no code. */
const ENGINE_CANNOT_WRITE = /^IO Error/;

/** Finishes the captures of dead processes, then opens the profile with the remaining captures read into memory. */
export async function openProfile(path: string, progress: Progress): Promise<Profile> {
  const manifest = readManifest(path);
  const folder = resolve(path);
  for (;;) {
    await finishDeadCaptures(folder, manifest, progress);
    const journal = readJournal(folder);
    const captures = unfinishedCaptures(folder, journal);
    const unstored = captures.length > 0 ? captureReader(captures, manifest, progress) : undefined;
    const profile = await Profile.load(folder, manifest, journal, unstored);
    // Had another reader committed meanwhile, a capture could be here twice, or not at all.
    if (readJournal(folder).length === journal.length) return profile;
    profile.close();
  }
}

async function finishDeadCaptures(folder: string, manifest: Manifest, progress: Progress): Promise<void> {
  const deadCaptures = (journal: JournalEntry[]): Capture[] =>
    unfinishedCaptures(folder, journal).filter((capture) => !capture.live);
  try {
    if (deadCaptures(settledJournal(folder)).length === 0) return;
    await withLock(folder, progress, async (staging) => {
      const journal = settledJournal(folder);
      const dead = deadCaptures(journal);
      if (dead.length === 0) return;
      const database = await Database.create();
      try {
        const batch = await Batch.collect(database, captureReader(dead, manifest, progress));
        const captures = dead.map(({ path }) => basename(path));
        await commitBatch(folder, journal, { batch, captures, staging }, progress);
      } finally {
        database.close();
      }
      settledJournal(folder);
    });
  } catch (error) {
    // What cannot be stored stays a capture, and is read into memory.
    if (!CANNOT_WRITE.includes(errorCode(error) ?? "") && !ENGINE_CANNOT_WRITE.test((error as Error).message)) {
      throw error;
    }
  }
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
    await readCaptures(captures, manifest, sink, progress);
  };
}
