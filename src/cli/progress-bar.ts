import type { Progress } from "../progress.ts";

/** Shows on a terminal how far `work` has come, until it ends or calls `end`. */
export async function withProgress<T>(work: (progress: Progress, end: () => void) => Promise<T>): Promise<T> {
  const nothing = (): void => {};
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return work(nothing, nothing);
  const { Presets, SingleBar } = await import("cli-progress");
  // With `linewrap` the bar leaves the terminal's modes alone, so an interrupt has nothing to restore.
  const bar = new SingleBar(
    { format: "{step} {bar} {percentage}%  {duration} s", barsize: 24, clearOnComplete: true, linewrap: true },
    Presets.shades_classic,
  );
  let shown: string | undefined;
  const progress: Progress = (step, done, total) => {
    if (!bar.isActive) bar.start(total, done, { step });
    bar.setTotal(total);
    bar.update(done, { step });
    // A step may keep this thread busy for seconds, and no timer fires meanwhile.
    if (step !== shown) bar.render();
    shown = step;
  };
  try {
    return await work(progress, () => bar.stop());
  } finally {
    bar.stop();
  }
}
