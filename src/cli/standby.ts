/** What the report of `run` does while the program still runs. collectors/supervisor/reporter.h is the other end. */
import { createWriteStream, read } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty, WriteStream } from "node:tty";
import { Selection } from "../analysis/selection.ts";
import { CaptureFile } from "../capture/capture-file.ts";
import { peekAtProfile } from "../capture/finish/open-profile.ts";
import { JobCode } from "../capture/job-code.ts";
import { capturePath, locate, sizeOf } from "../profile/folder.ts";
import { readJournal } from "../profile/journal.ts";
import { renderReport } from "../report/report.ts";
import { terminalOf } from "../report/terminal.ts";
import { withProgress } from "./progress-bar.ts";

const OUTPUT = 3;
const LEAST_PAUSE_MS = 100;
/** Reading more than this would take too much memory beside the program. */
const MOST_BYTES = { rehearsed: 16 << 20, surveyed: 64 << 20 };

/** Returns when the program has ended, with stdout and stderr leading to the user. Until then it changes no profile. */
export async function standBy(path: string): Promise<void> {
  // A scheduler may send it to every process of a job, and Node would start its debugger.
  process.on("SIGUSR1", () => {});
  const ended = new AbortController();
  const preparing = prepare(path, ended.signal);
  await new Promise((cued) => read(0, cued));
  ended.abort();
  const output = isatty(OUTPUT) ? new WriteStream(OUTPUT) : createWriteStream("", { fd: OUTPUT });
  output.on("error", () => process.exit());
  for (const name of ["stdout", "stderr"]) Object.defineProperty(process, name, { value: output });
  await withProgress((progress) => {
    progress("Reading symbols", 0, 1);
    return preparing;
  });
}

async function prepare(path: string, signal: AbortSignal): Promise<void> {
  for (let round = 0, pauseMs = 1; await sleep(pauseMs, true, { signal }).catch(() => false); round++) {
    const start = performance.now();
    try {
      const journal = readJournal(locate(path));
      const captures = journal.unstored.map((name) => capturePath(journal, name));
      const bytes = captures.reduce((sum, capture) => sum + sizeOf(capture), 0);
      if (round === 0 && bytes < MOST_BYTES.rehearsed) await rehearse(path, signal);
      else if (bytes < MOST_BYTES.surveyed) await readSymbols(captures);
    } catch {
      // The report meets any lasting fault again, and says what it is.
    }
    // New code comes ever more rarely, and most of the other core stays free.
    const now = performance.now();
    pauseMs = Math.max(LEAST_PAUSE_MS, now / 4, round > 0 ? 2 * (now - start) : 0);
  }
}

/** A report that is thrown away, so that the real one finds its code loaded and compiled. */
async function rehearse(path: string, signal: AbortSignal): Promise<void> {
  const stopIfEnded = (): void => signal.throwIfAborted();
  const profile = await peekAtProfile(path, stopIfEnded);
  try {
    const selection = await Selection.create(profile, {}, stopIfEnded);
    stopIfEnded();
    await renderReport(terminalOf({}, {}), selection, { length: "short", blame: "user", shellPath: "" });
    selection.close();
  } finally {
    profile.close();
  }
}

/** They stay in the cache of symbols. */
async function readSymbols(captures: string[]): Promise<void> {
  const code = new JobCode();
  for (const capture of captures) code.learn(CaptureFile.read(capture));
  await code.resolve({ add() {} }, () => {});
}
