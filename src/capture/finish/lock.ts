/**
 * Readers take turns to finish captures. The lock is the holder's staging folder, named after its process, so a dead
 * holder is recognised at once. It only spares work: where two readers do overlap, the journal lets one of them commit.
 */
import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listFolder } from "../../profile/folder.ts";
import { JOURNAL_FOLDER } from "../../profile/manifest.ts";
import type { Progress } from "../../progress.ts";
import { ownIdentity, processState } from "./process-identity.ts";

const PREFIX = "staging";
const POLL_MS = 50;
/** A holder may be stopped, or stuck. */
const LONGEST_WAIT_MS = 60_000;
/** When the folder of a holder on another machine counts as abandoned. */
const ABANDONED_MS = 24 * 3600_000;

/** Runs `work` with an empty staging folder, once no other reader on this machine has one. */
export async function withLock<T>(profile: string, progress: Progress, work: (staging: string) => Promise<T>) {
  const journal = join(profile, JOURNAL_FOLDER);
  mkdirSync(journal, { recursive: true });
  for (let waited = 0; waited < LONGEST_WAIT_MS && isHeld(journal); waited += POLL_MS) {
    progress("Waiting for another reader", waited, LONGEST_WAIT_MS);
    await sleep(POLL_MS);
  }
  const own = ownIdentity();
  const name = [PREFIX, own?.bootId, own?.pidNamespace, own?.pid, own?.kernelStartTime, randomBytes(4).toString("hex")];
  const staging = join(journal, name.join("_"));
  mkdirSync(staging);
  try {
    return await work(staging);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** For a reader with nothing to finish: one that was killed after its commit leaves its folder. */
export function clearDeadHolders(profile: string): void {
  isHeld(join(profile, JOURNAL_FOLDER));
}

/** Also clears away what dead holders left. */
function isHeld(journal: string): boolean {
  const own = ownIdentity();
  let held = false;
  for (const name of listFolder(journal)) {
    const [prefix, bootId = "", ...numbers] = name.split("_");
    if (prefix !== PREFIX) continue;
    const [pidNamespace = 0, pid = 0, kernelStartTime = 0] = numbers.map(Number);
    const state = processState({ bootId, pidNamespace, pid, kernelStartTime }, own);
    const folder = join(journal, name);
    const age = Date.now() - (statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (state === "alive") held = true;
    else if (state === "dead" || age > ABANDONED_MS) rmSync(folder, { recursive: true, force: true });
  }
  return held;
}
