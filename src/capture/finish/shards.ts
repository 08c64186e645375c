/** The captures of a large job are turned into rows on several threads. Its symbols are still read once. */

import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { Worker } from "node:worker_threads";
import { sum } from "d3-array";
import { PACKAGE_ROOT } from "../../package-root.ts";
import type { Staged } from "../../profile/commit.ts";
import { sizeOf } from "../../profile/folder.ts";
import type { Manifest } from "../../profile/manifest.ts";
import type { TableName } from "../../profile/schema.ts";
import type { Progress } from "../../progress.ts";
import type { JobCode } from "../job-code.ts";
import type { Survey } from "../read-captures.ts";

export interface ShardTask {
  paths: string[];
  manifest: Manifest;
  folder: string;
  /** One counter of the captures that are done, shared by all threads. */
  done: Int32Array;
}

/** Less than this is not worth a thread's start. Login nodes have many cores, and many users. */
const LEAST_SHARD_BYTES = 48 << 20;
const MOST_THREADS = 8;
const PROGRESS_MS = 100;

export function threadsFor(paths: string[]): number {
  const bytes = sum(paths, (path) => sizeOf(path));
  return Math.min(Math.floor(bytes / LEAST_SHARD_BYTES), availableParallelism(), MOST_THREADS, paths.length);
}

/**
 * Writes the rows of `paths` into a folder for each thread, inside the task's. `resolve` is given the threads' surveys,
 * and reads the symbols. Undefined if a thread failed, before that or after.
 */
export async function stageShards(
  task: Omit<ShardTask, "done">,
  threads: number,
  resolve: (surveys: Survey[]) => Promise<JobCode>,
  progress: Progress,
): Promise<Staged[] | undefined> {
  const largestFirst = task.paths.map((path) => ({ path, bytes: sizeOf(path) })).sort((a, b) => b.bytes - a.bytes);
  const done = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const shards = Array.from({ length: threads }, (_, shard) => {
    const paths = largestFirst.filter((_, index) => index % threads === shard).map(({ path }) => path);
    return new Shard({ ...task, paths, folder: join(task.folder, `shard-${shard}`), done });
  });
  const answers = async <T>(step: string): Promise<T[] | undefined> => {
    const timer = setInterval(() => progress(step, done[0]!, task.paths.length), PROGRESS_MS);
    const all = await Promise.all(shards.map((shard) => shard.answer<T>()));
    clearInterval(timer);
    done[0] = 0;
    return all.includes(undefined) ? undefined : (all as T[]);
  };
  try {
    const surveys = await answers<Survey>("Reading captures");
    if (!surveys) return undefined;
    const code = await resolve(surveys);
    for (const shard of shards) shard.tell(code.files);
    return (await answers<TableName[]>("Building the profile"))?.map((tables, index) => {
      const { folder, paths } = shards[index]!.task;
      return { folder, tables, captures: paths.map((path) => basename(path)) };
    });
  } finally {
    await Promise.all(shards.map((shard) => shard.end()));
  }
}

/** One thread. If a limit refuses it, or it fails, it only gives no answer. */
class Shard {
  private readonly worker: Worker | undefined;
  private readonly exited: Promise<undefined>;

  constructor(readonly task: ShardTask) {
    try {
      const worker = new Worker(join(PACKAGE_ROOT, "dist/shard-worker.cjs"), { workerData: task, execArgv: [] });
      this.worker = worker.on("error", () => {});
      this.exited = new Promise((settle) => worker.once("exit", () => settle(undefined)));
    } catch {
      this.exited = Promise.resolve(undefined);
    }
  }

  answer<T>(): Promise<T | undefined> {
    return Promise.race([new Promise<T>((settle) => this.worker?.once("message", settle)), this.exited]);
  }

  tell(code: JobCode["files"] | null): void {
    this.worker?.postMessage(code);
  }

  async end(): Promise<void> {
    this.tell(null);
    await this.exited;
  }
}
