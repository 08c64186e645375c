import type { Progress } from "../progress.ts";

/** Shows how far a collector build has come, on a terminal. Costs nothing when there is no build. */
export async function withBuildProgress<T>(work: (progress: Progress) => Promise<T>): Promise<T> {
  let shown = false;
  try {
    return await work((step, done, total) => {
      shown = process.stderr.isTTY;
      if (shown) process.stderr.write(`\r${step}: ${done}/${total}\x1b[K`);
    });
  } finally {
    if (shown) process.stderr.write("\r\x1b[K");
  }
}
