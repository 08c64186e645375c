// A JAX program that filled an H100, in whose last second CUPTI gave every call one id. The capture keeps all its blocks
// and samples of the card, and of its timeline only a part of that second.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { graphs } from "../../src/analysis/gpu/graphs.ts";
import { loadMoves } from "../../src/analysis/gpu/moves.ts";
import { writeManifest } from "../../src/profile/manifest.ts";
import { ask, summary } from "../analysis/ask.ts";
import { recordingOf } from "../collectors/cuda/fixtures.ts";
import { ROOT, scratch, tidemark } from "../support/index.ts";
import { linesOf, MiB } from "./cards.ts";

const profile = scratch();

beforeAll(() => {
  writeManifest(profile, { ...recordingOf("timeline").manifest, version: 1, id: undefined });
  mkdirSync(join(profile, "captures"));
  const capture = gunzipSync(readFileSync(join(ROOT, "tests/probe/fixtures/jax-shared-ids.capture.gz")));
  writeFileSync(join(profile, "captures/0.capture"), capture);
});

test("the ledger has the peak that the process counted, and explains all of the card", async () => {
  const { ledgers, spaces, warnings } = await summary(profile);
  const [ledger] = ledgers;
  expect(spaces.device!.peakBytes).toBe(82_969_807_368);
  expect(ledger!.consumption.device).toMatchObject({ requestedBytes: 82_969_807_368, realBytes: 82_973_818_880 });
  expect(linesOf(ledger!)).toMatchObject({ modules: 132 * MiB, unexplained: 0 });
  expect(warnings.map(({ code }) => code)).toContain("cuda-shared-ids");
});

test("work is not multiplied by the calls that share its id", () =>
  ask(profile, {}, async (selection) => {
    const count = async (table: string) => (await selection.database.rows(`SELECT 1 FROM ${table}`)).length;
    await loadMoves(selection);
    expect(await count("gpu_memsets")).toBeGreaterThan(100);
    expect(await count("gpu_moves")).toBe(await count("gpu_memsets"));
    const inGraphs = (await graphs(selection)).reduce((sum, { kernelCount }) => sum + kernelCount, 0);
    expect(inGraphs).toBeLessThanOrEqual(await count("gpu_kernels"));
  }));

test("a Chrome trace has each memset once", async () => {
  const trace = join(scratch(), "trace.json");
  tidemark(["export", profile, "--format", "chrome", "-o", trace]);
  const { traceEvents } = JSON.parse(readFileSync(trace, "utf8"));
  const memsets = await ask(profile, {}, ({ database }) => database.run("FROM gpu_memsets"));
  expect(traceEvents.filter(({ cat, ph }) => cat === "gpu-memset" && ph === "X")).toHaveLength(memsets.rowCount);
});
