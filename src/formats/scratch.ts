import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { SCRATCH_PREFIX } from "../profile/manifest.ts";

const INTERRUPTS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `work` with a new hidden folder in `parent`, which is removed afterwards, also after an interrupt. */
export async function withScratch<T>(parent: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(parent, SCRATCH_PREFIX));
  const cleanUp = (): void => {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    for (const signal of INTERRUPTS) process.off(signal, onInterrupt);
    process.off("exit", cleanUp);
  };
  const onInterrupt = (signal: NodeJS.Signals): void => {
    cleanUp();
    process.kill(process.pid, signal);
  };
  for (const signal of INTERRUPTS) process.on(signal, onInterrupt);
  process.on("exit", cleanUp);
  try {
    return await work(folder);
  } finally {
    cleanUp();
  }
}
