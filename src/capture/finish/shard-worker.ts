/** The entry of a thread that shards.ts starts. It answers with the tables that it wrote. */
import { mkdirSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { Batch } from "../../profile/batch.ts";
import { Database } from "../../profile/database.ts";
import { stageBatch } from "../../profile/journal.ts";
import type { TableName } from "../../profile/schema.ts";
import { JobCode } from "../job-code.ts";
import { addCaptureRows } from "../read-captures.ts";
import type { ShardTask } from "./shards.ts";

async function stage({ paths, manifest, code, folder, done }: ShardTask): Promise<TableName[]> {
  const database = await Database.create();
  try {
    const captures = new Map(paths.map((path) => [{ path, live: false }, null]));
    const batch = await Batch.collect(database, (sink) =>
      addCaptureRows(captures, { manifest, code: new JobCode(code) }, sink, () => void Atomics.add(done, 0, 1)),
    );
    mkdirSync(folder);
    return await stageBatch(batch, folder, () => {});
  } finally {
    database.close();
  }
}

void stage(workerData).then((tables) => parentPort!.postMessage(tables));
