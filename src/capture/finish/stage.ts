import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Staged } from "../../profile/journal.ts";
import type { Manifest } from "../../profile/manifest.ts";
import type { RowSink } from "../../profile/schema.ts";
import { stageBatch } from "../../profile/stage-batch.ts";
import type { Progress } from "../../progress.ts";
import { addCaptureRows, addCodeRows, readCaptures } from "../read-captures.ts";
import { stageShards, threadsFor } from "./shards.ts";

/** Writes the rows of ended captures into folders inside `staging`. They are to be committed in order: symbols first. */
export async function stageCaptures(
  paths: string[],
  manifest: Manifest,
  staging: string,
  progress: Progress,
): Promise<Staged[]> {
  const captures = paths.map((path) => ({ path, live: false }));
  const threads = threadsFor(paths);
  let shards: Staged[] = [];
  const fill = async (sink: RowSink): Promise<void> => {
    if (threads < 2) return readCaptures(captures, manifest, sink, progress);
    const { code, readable } = await addCodeRows(captures, 0, sink, progress);
    const task = { paths: [...readable.keys()].map(({ path }) => path), manifest, code: code.files, folder: staging };
    shards = (await stageShards(task, threads, progress)) ?? [];
    // Threads may be refused by a limit. Any other fault comes again here, where it is reported.
    if (shards.length === 0) addCaptureRows(readable, { manifest, code }, sink, progress);
  };
  const folder = join(staging, "batch");
  mkdirSync(folder);
  const tables = await stageBatch(folder, fill, progress);
  const inShards = new Set(shards.flatMap((shard) => shard.captures));
  const own = paths.map((path) => basename(path)).filter((name) => !inShards.has(name));
  return [{ folder, tables, captures: own }, ...shards];
}
