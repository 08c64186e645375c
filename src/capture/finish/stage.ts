import { mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Staged } from "../../profile/commit.ts";
import { sumIfPresent } from "../../profile/journal.ts";
import type { Manifest } from "../../profile/manifest.ts";
import type { RowSink } from "../../profile/schema.ts";
import { type OnCollected, stageBatch } from "../../profile/stage-batch.ts";
import type { Progress } from "../../progress.ts";
import { JobCode } from "../job-code.ts";
import { addCaptureRows, addCodeRows, readCaptures, type Survey } from "../read-captures.ts";
import { showsItsEnd } from "./liveness.ts";
import { stageShards, threadsFor } from "./shards.ts";

const asEnded = (paths: string[]) => paths.map((path) => ({ path, live: false }));

/**
 * Writes the rows of ended captures into folders inside `staging`. They are to be committed in order: symbols first.
 * `onCollected` is called only if one batch has them all.
 */
export async function stageCaptures(
  paths: string[],
  manifest: Manifest,
  staging: string,
  progress: Progress,
  onCollected?: OnCollected,
): Promise<Staged[]> {
  const unended = sumsOf(paths.filter((path) => !showsItsEnd(path)));
  const captures = asEnded(paths);
  const threads = threadsFor(paths);
  let shards: Staged[] = [];
  let code: JobCode | undefined;
  const fill = async (sink: RowSink): Promise<void> => {
    const resolve = async (surveys: Survey[]): Promise<JobCode> => {
      code = new JobCode();
      for (const survey of surveys) code.merge(survey.code);
      await addCodeRows(asEnded(surveys.flatMap((survey) => survey.withAccesses)), 0, sink, progress, code);
      return code;
    };
    if (threads > 1)
      shards = (await stageShards({ paths, manifest, folder: staging }, threads, resolve, progress)) ?? [];
    if (shards.length > 0) return;
    // Threads may be refused by a limit. Any other fault comes again here, where it is reported.
    if (!code) code = await readCaptures(captures, manifest, sink, progress);
    else addCaptureRows(new Map(captures.map((capture) => [capture, null])), { manifest, code }, sink, progress);
  };
  const folder = join(staging, "batch");
  mkdirSync(folder);
  const tables = await stageBatch(folder, fill, progress, threads > 1 ? undefined : onCollected);
  const kept = sumsOf(code?.lacksTellingNames() ? paths : []);
  const inShards = new Set(shards.flatMap((shard) => shard.captures));
  const own = paths.map((path) => basename(path)).filter((name) => !inShards.has(name));
  return [{ folder, tables, captures: own }, ...shards].map((batch) => ({
    ...batch,
    unended: pick(unended, batch.captures),
    kept: pick(kept, batch.captures),
  }));
}

/** By name. One that is gone has just been stored by another reader, whose commit this one's will then lose to. */
function sumsOf(paths: string[]): Map<string, number> {
  return new Map(paths.map((path) => [basename(path), sumIfPresent(path)?.crc32 ?? 0]));
}

function pick(sums: Map<string, number>, names: string[]): Record<string, number> {
  return Object.fromEntries(names.flatMap((name) => (sums.has(name) ? [[name, sums.get(name)!]] : [])));
}
