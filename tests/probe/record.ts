// node scripts/run-typescript.js tests/probe/record.ts FOLDER: probes this machine's GPU, then records calls that the
// probe has not seen. It fails if the probe takes too long.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { PACKAGE_ROOT } from "../../src/package-root.ts";
import { Bench } from "../../src/probe/bench.ts";
import { Executor } from "../../src/probe/executor.ts";
import { logUniform, recordTrace } from "../../src/probe/traces.ts";

const MOST_SECONDS = 30;
const UNSEEN = { seed: 7919, calls: 10_000, liveBlocks: 80, size: logUniform(64 << 20) };

async function record(folder: string) {
  mkdirSync(folder, { recursive: true });
  const models = mkdtempSync(join(tmpdir(), "tidemark-models-"));
  const began = performance.now();
  const env = { ...process.env, TIDEMARK_MODELS: models };
  const model = execFileSync(join(PACKAGE_ROOT, "bin/tidemark"), ["probe", "--json"], { env });
  const seconds = (performance.now() - began) / 1000;
  rmSync(models, { recursive: true });
  writeFileSync(join(folder, "model.json"), model);
  console.log(`probe: took ${seconds.toFixed(1)} s`);
  if (seconds >= MOST_SECONDS) process.exitCode = 1;

  const executor = await Executor.start(0, () => {});
  const trace = await new Bench(executor, "device", Number.POSITIVE_INFINITY)
    .trial((heap) => recordTrace(heap, UNSEEN))
    .finally(() => executor.close());
  const rows = trace.map(({ bytes, address, usedBytes }) => [bytes, address, usedBytes]);
  writeFileSync(join(folder, "unseen.json.gz"), gzipSync(JSON.stringify(rows), { level: 9 }));
}

record(join(process.argv[2]!, "probe"));
