// Calls that fail for lack of memory, against a simulated driver. It needs CUPTI's headers, but no GPU.
import { beforeAll, describe, expect, test } from "vitest";
import { findCupti } from "../../../src/launch/cuda/toolkit.ts";
import { summary } from "../../analysis/ask.ts";
import { buildNvml } from "../../probe/cards.ts";
import { compile, record, scratch } from "../../support/index.ts";
import { buildSimulator, simulatorEnvironment } from "./simulator/build.ts";

const cupti = findCupti();

describe.runIf(cupti).each(["cuda", "cuda-memory"])("under --trace %s", (trace) => {
  const folder = scratch();
  let program: string;

  beforeAll(() => {
    const libraries = [...buildSimulator(cupti!, folder), buildNvml(folder)];
    program = compile("tests/collectors/cuda/simulator/refused.cpp", libraries);
  });

  async function onlyFinding(what: string) {
    const { profile } = record([program, what], {
      env: simulatorEnvironment(cupti, folder),
      flags: ["--trace", trace],
    });
    const findings = (await summary(profile)).findings.filter(({ rule }) => rule === "out-of-memory");
    expect(findings).toHaveLength(1);
    return findings[0]!;
  }

  test.each(["context", "race"])("a context that finds the card taken blames the other processes: %s", async (what) => {
    const { evidence, advice, file } = await onlyFinding(what);
    expect(file).toMatch(/simulator\/refused\.cpp$/);
    expect(evidence).toMatch(/^The program got no memory on GPU 0 to make its CUDA context: cuDevicePrimaryCtxRetain/);
    expect(evidence).toContain(
      "40.0 MiB of the GPU's 80.0 GiB was free. Other processes held 80.0 GiB, and this one nothing.",
    );
    expect(advice).toMatch(/^Stop the other processes/);
  });

  test("a failure inside another call counts only if that fails too", async () => {
    expect((await onlyFinding("nested")).evidence).toMatch(
      /context: cuDevicePrimaryCtxRetain failed at [\d.]+ [mµ]?s\. By/,
    );
  });

  test("a context that fails on an empty card blames the host's limits", async () => {
    expect((await onlyFinding("room")).advice).toMatch(/^The GPU had room.*ulimit -v/);
  });

  test("a launch on a card that the program filled says with what, and counts only these failures", async () => {
    const { evidence, advice } = await onlyFinding("full");
    expect(evidence).toMatch(/local memory: cuLaunchKernel failed at .*, the first of 3 such failures here\./);
    expect(evidence).toContain(
      "512 MiB of the GPU's 80.0 GiB was free. This process held 79.5 GiB (allocated by your code 79.0 GiB).",
    );
    expect(advice).toMatch(/^Leave the driver some room/);
  });

  test("a launch that fails with much room blames the kernel's local memory", async () => {
    expect((await onlyFinding("local")).advice).toMatch(/^The driver reserves a kernel's stack/);
  });

  test("a block that would have fitted without the other processes is told once, and blames them", async () => {
    const { evidence, advice } = await onlyFinding("block");
    expect(evidence).toMatch(/^A request for 20.0 GiB.* Other processes held 70.0 GiB, and this one 512 MiB/);
    expect(advice).toMatch(/^Stop the other processes/);
  });
});
