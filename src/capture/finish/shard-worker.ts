/**
 * The entry of a thread that shards.ts starts. It answers with its survey, is given the job's symbols, and answers with
 * the tables that it wrote. It ends early if it is given none.
 */
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { stageBatch } from "../../profile/stage-batch.ts";
import { JobCode } from "../job-code.ts";
import { addCaptureRows, survey } from "../read-captures.ts";
import type { ShardTask } from "./shards.ts";

async function work({ paths, manifest, folder, done }: ShardTask, parent: MessagePort): Promise<void> {
  const count = (): void => void Atomics.add(done, 0, 1);
  parent.postMessage(survey(paths, count));
  const [code] = await once(parent, "message");
  if (!code) return;
  const captures = new Map(paths.map((path) => [{ path, live: false }, null]));
  const job = { manifest, code: new JobCode(code) };
  mkdirSync(folder);
  const tables = await stageBatch(
    folder,
    (sink) => addCaptureRows(captures, job, sink, count),
    () => {},
  );
  parent.postMessage(tables);
}

void work(workerData, parentPort!);
