/** The captures of a large job are turned into rows on several threads. Its symbols are still read once, beforehand. */
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { Worker } from "node:worker_threads";
import { PACKAGE_ROOT } from "../../package-root.ts";
import { type Staged, sizeOf } from "../../profile/journal.ts";
import type { Manifest } from "../../profile/manifest.ts";
import type { Progress } from "../../progress.ts";
import type { JobCode } from "../job-code.ts";

export interface ShardTask {
  paths: string[];
  manifest: Manifest;
  code: JobCode["files"];
  folder: string;
  /** One counter of the captures that are done, shared by all threads. */
  done: Int32Array;
}

/** Less than this is not worth a thread's start. Login nodes have many cores, and many users. */
const LEAST_SHARD_BYTES = 48 << 20;
const MOST_THREADS = 8;
const PROGRESS_MS = 100;

export function threadsFor(paths: string[]): number {
  const bytes = paths.reduce((sum, path) => sum + sizeOf(path), 0);
  return Math.min(Math.floor(bytes / LEAST_SHARD_BYTES), availableParallelism(), MOST_THREADS, paths.length);
}

/** Writes the rows of `paths` into a folder for each thread, inside the task's. Undefined if a thread failed. */
export async function stageShards(
  task: Omit<ShardTask, "done">,
  threads: number,
  progress: Progress,
): Promise<Staged[] | undefined> {
  const largestFirst = task.paths.map((path) => ({ path, bytes: sizeOf(path) })).sort((a, b) => b.bytes - a.bytes);
  const done = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const timer = setInterval(() => progress("Building the profile", done[0]!, task.paths.length), PROGRESS_MS);
  const outcomes = await Promise.allSettled(
    Array.from({ length: threads }, async (_, shard): Promise<Staged> => {
      const paths = largestFirst.filter((_, index) => index % threads === shard).map(({ path }) => path);
      const folder = join(task.folder, `shard-${shard}`);
      const worker = new Worker(join(PACKAGE_ROOT, "dist/shard-worker.cjs"), {
        workerData: { ...task, paths, folder, done } satisfies ShardTask,
        execArgv: [],
      });
      const [[tables]] = await Promise.all([once(worker, "message"), once(worker, "exit")]);
      return { folder, tables, captures: paths.map((path) => basename(path)) };
    }),
  );
  clearInterval(timer);
  const staged = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value : []));
  return staged.length === threads ? staged : undefined;
}
