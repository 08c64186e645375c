// The collector's samples of a card, against a simulated driver. It needs CUPTI's headers, but no GPU.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findCupti } from "../../../src/launch/cuda/toolkit.ts";
import { buildNvml, linesOf, MiB, MODEL_V1 } from "../../probe/cards.ts";
import { compile, record, scratch, tidemark, tidemarkJson } from "../../support/index.ts";
import { buildSimulator, simulatorEnvironment } from "./simulator/build.ts";

const cupti = findCupti();
if (!cupti) console.warn("Skipping the tests of sampling, since CUPTI is missing: install the CUDA toolkit");

describe.runIf(cupti)("on a card that another process uses", () => {
  const folder = scratch();
  let libraries: string[];
  let program: string;
  const recorded = (binary: string) =>
    record([binary], { env: simulatorEnvironment(cupti, folder), flags: ["--trace", "cuda-memory"] });
  const run = () => recorded(program).profile;

  beforeAll(() => {
    libraries = [...buildSimulator(cupti!, folder), buildNvml(folder)];
    program = compile("tests/collectors/cuda/simulator/crowded.cpp", libraries);
  });

  test("each line is measured on its own, and a hidden block is unexplained", () => {
    const profile = run();
    const [ledger] = tidemarkJson(["report", profile]).ledgers;
    expect(ledger).toMatchObject({ driver: "999.01", model: null, peak: { usedBytes: 538 * MiB } });
    expect(linesOf(ledger)).toEqual({
      ...{ tensors: 0, poolCache: 0, "your code": 3 * MiB, rounding: MiB, context: 300 * MiB, modules: 20 * MiB },
      ...{ streamsAndGraphs: 0, otherProcesses: 150 * MiB, unexplained: 64 * MiB },
    });
    expect(ledger.timeline.at(-1)).toMatchObject({ usedBytes: 534 * MiB, rounding: 0, unexplained: 64 * MiB });
    expect(tidemark(["report", "--short", profile]).stdout).toMatch(
      /64.0 MiB .* unexplained\n.*`tidemark probe` makes one/s,
    );
  });

  test("after thousands of launches, calls still have ids of their own and a new kernel's memory is explained", () => {
    const { profile } = recorded(compile("tests/collectors/cuda/simulator/repeating.cpp", libraries));
    const [ledger] = tidemarkJson(["report", profile]).ledgers;
    expect(linesOf(ledger)).toMatchObject({ "your code": 2 * MiB, modules: 28 * MiB, unexplained: 0 });
    const ids = "SELECT count(DISTINCT call_id) AS count FROM gpu_allocations";
    expect(tidemarkJson(["query", profile, ids])).toEqual([{ count: 3 }]);
  });

  test("the saved model goes into the profile, with its bandwidths", () => {
    const models = scratch();
    const model = { ...JSON.parse(readFileSync(MODEL_V1, "utf8")), card: "Simulated GPU 0", driver: "999.01" };
    writeFileSync(join(models, "Simulated-GPU-0-999.01.json"), JSON.stringify(model));
    const profile = run();
    tidemark(["report", profile], { env: { TIDEMARK_MODELS: models } });

    const [ledger] = tidemarkJson(["report", profile]).ledgers;
    expect(ledger.model).toEqual(model);
    expect(ledger.peak.lines).toContainEqual({ kind: "rounding", owner: null, bytes: 0, source: "modelled" });
    expect(linesOf(ledger).unexplained).toBe(65 * MiB);
    const rates = "SELECT host_kind, bytes_per_second AS rate FROM gpu_bandwidths WHERE direction = 'd2h'";
    expect(tidemarkJson(["query", profile, rates])).toEqual([{ host_kind: "pinned", rate: 13e9 }]);
  });
});
