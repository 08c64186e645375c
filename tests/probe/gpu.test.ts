// What `npm run test:gpu` checks of its fresh recordings, on a GPU that nothing else uses.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { rulesOf } from "../../src/allocator-model/model.ts";
import { readModel } from "../../src/allocator-model/store.ts";
import { ledgers } from "../../src/analysis/gpu-ledger/ledger.ts";
import { check } from "../../src/probe/traces.ts";
import { ask } from "../analysis/ask.ts";
import { gpuProfile, gpuTables, isRecorded, recordingOf } from "../collectors/cuda/fixtures.ts";
import { callsOf, linesOf, MiB } from "./cards.ts";
import type { LEDGER_SCENARIOS } from "./scenarios.ts";

const folder = process.env.CUDA_RECORDINGS;

describe.runIf(folder)("on this machine's GPU", () => {
  const model = () => readModel(join(folder!, "probe/model.json"));

  /** With the rounding measured, and with it modelled. */
  async function bothLedgers(name: keyof typeof LEDGER_SCENARIOS) {
    expect(recordingOf(name).status).toBe(0);
    return ask(await gpuProfile(name), {}, async (selection) => [
      (await ledgers(selection))[0]!,
      (await ledgers(selection, { allocatorModel: model() }))[0]!,
    ]);
  }

  test("the model is exact after 99% of 10,000 calls that the probe has not seen", () => {
    const trace = callsOf(JSON.parse(gunzipSync(readFileSync(join(folder!, "probe/unseen.json.gz"))).toString()));
    expect(trace).toHaveLength(10_000);
    expect(check(rulesOf(model().device)!, trace).exact).toBeGreaterThanOrEqual(9900);
    expect(model().disturbed).toBe(false);
  });

  test.each(["ledger", "ledger_hidden"] as const)("%s has what cudaMemGetInfo gave, line by line", async (name) => {
    for (const ledger of await bothLedgers(name)) {
      const lines = linesOf(ledger);
      expect(ledger.peak!.usedBytes).toBe(Number(recordingOf(name).stdout));
      expect(lines["your code"]).toBe(10 * (2 * MiB + 1) + 99 * 1000 + MiB);
      expect(lines.modules).toBeGreaterThanOrEqual(40 * MiB);
      expect(Math.abs(lines.unexplained! - (name === "ledger" ? 0 : 256 * MiB))).toBeLessThanOrEqual(2 * MiB);
    }
  });

  test("calls keep ids of their own after thousands of repeats, and each block is counted while it lives", async () => {
    const { gpu_calls } = await gpuTables("ledger_repeats");
    expect(new Set(gpu_calls.map(({ call_id }) => call_id)).size).toBe(gpu_calls.length);
    const [ledger] = await bothLedgers("ledger_repeats");
    expect(ledger!.consumption.device).toMatchObject({ requestedBytes: 1280 * MiB, realBytes: 1280 * MiB });
  });

  for (const name of ["ledger_train", "ledger_resnet"] as const) {
    test.runIf(isRecorded(name))(`${name} has under 2% unexplained`, async () => {
      for (const ledger of await bothLedgers(name)) {
        expect(linesOf(ledger).tensors).toBeGreaterThan(100 * MiB);
        expect(Math.abs(linesOf(ledger).unexplained!)).toBeLessThan(0.02 * ledger.peak!.usedBytes);
      }
    });
  }
});
