/** The entry of a thread that shards.ts starts. It answers with the tables that it wrote. */
import { mkdirSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import type { TableName } from "../../profile/schema.ts";
import { stageBatch } from "../../profile/stage-batch.ts";
import { JobCode } from "../job-code.ts";
import { addCaptureRows } from "../read-captures.ts";
import type { ShardTask } from "./shards.ts";

function stage({ paths, manifest, code, folder, done }: ShardTask): Promise<TableName[]> {
  const captures = new Map(paths.map((path) => [{ path, live: false }, null]));
  const job = { manifest, code: new JobCode(code) };
  mkdirSync(folder);
  return stageBatch(
    folder,
    (sink) => addCaptureRows(captures, job, sink, () => void Atomics.add(done, 0, 1)),
    () => {},
  );
}

void stage(workerData).then((tables) => parentPort!.postMessage(tables));
