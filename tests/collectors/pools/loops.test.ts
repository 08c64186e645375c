// What is concluded from loops of many shapes in a real PyTorch, whose CPU tensors stand in for a GPU's.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Finding } from "../../../src/analysis/findings/finding.ts";
import { findAll } from "../../../src/analysis/findings/index.ts";
import { training } from "../../../src/analysis/pools/training.ts";
import { parseMoment } from "../../../src/analysis/window.ts";
import { ask, top } from "../../analysis/ask.ts";
import { scratch } from "../../support/index.ts";
import { PROGRAMS, type Printed, PYTHON, recordEach } from "./pytorch.ts";

const MiB = 1 << 20;
const source = readFileSync(join(PROGRAMS, "loops.py"), "utf8");
const LOOPS = `gan wasserstein_gan folds tested_each_step sampled_each_epoch separate_modules
  unrolled decoder long_decoder sampling joined_results joined_results_refused forecast
  fed_back continued_prompt memory_bank rollouts tested_first long_rollout generate generate_without_cache batch_finder
  many_refusals compiled compiled_layers ode ode_refused ode_checkpointed rnn rnn_refused rnn_checkpointed wide_results
  workspaces too_large too_large_in_pieces`.split(/\s+/);

describe.runIf(existsSync(PYTHON))("PyTorch", () => {
  let profile: string;
  let printed: Map<string, Printed>;

  // Inductor's cache has the lines as they were when it compiled them, so the script is edited before it is read.
  const edited = `# Two lines\n# more.\n${source}`;
  const lineOf = (code: string): number => edited.split("\n").findIndex((line) => line.includes(code)) + 1;

  beforeAll(() => {
    const script = join(scratch(), "loops.py");
    writeFileSync(script, source);
    ({ profile, printed } = recordEach(script, LOOPS));
    writeFileSync(script, edited);
  }, 600_000);

  const only = (name: string) => ({ pid: printed.get(name)!.pid });
  const trainingOf = async (name: string) => (await ask(profile, only(name), training))!;
  const findingsOf = async (name: string) =>
    (await ask(profile, only(name), findAll)).filter(({ space }) => space === "pool");
  const shapesAt = async (name: string, moment: string): Promise<string[]> =>
    (await top(profile, { ...only(name), by: "block", at: parseMoment(moment) })).map(({ shape }) => shape);

  test("the host's blocks in and between operators have the stack of their own call", async () => {
    const script = join(scratch(), "loops.py");
    writeFileSync(script, edited);
    const stacks = await top(recordEach(script, ["two_callers"], []).profile, { space: "heap", by: "stack" });
    const countUnder = (line: string, caller: string) =>
      stacks
        .filter(({ stack }) =>
          [line, caller].every((code) => stack.some((at) => at.file === script && at.line === lineOf(code))),
        )
        .reduce((sum, { count }) => sum + count, 0);
    expect([countUnder("bytearray(", "# thrice"), countUnder("bytearray(", "# once")]).toEqual([300, 100]);
    expect(countUnder("inputs + inputs", "# thrice") / countUnder("inputs + inputs", "# once")).toBeCloseTo(3, 0);
  });

  test.each([
    ["gan", 6, false],
    ["wasserstein_gan", 6, false],
    ["folds", 6, false],
    ["tested_each_step", 6, true],
    ["sampled_each_epoch", 6, true],
    ["separate_modules", 1, false],
    ["decoder", 3, false],
    ["long_decoder", 1, false],
    ["compiled", 2, false],
  ])("%s has %d steps, no cache, and an evaluation: %s", async (name, stepCount, isEvaluated) => {
    const trained = await trainingOf(name);
    expect(trained).toMatchObject({ stepCount, cacheBytes: 0 });
    expect(trained.phases.some(({ phase }) => phase === "evaluation")).toBe(isEvaluated);
  });

  test("an RNN that fills the GPU before its first backward pass is no evaluation, and a later sampling loop is one", async () => {
    expect(await findingsOf("unrolled")).toMatchObject([
      {
        evidence: expect.stringMatching(/^The forward pass held the activations of \d+ calls.* in forward of step 1\./),
        advice: expect.stringMatching(/^Wrap each call .* Call backward\(\) after half as many calls/),
      },
    ]);
    expect((await findingsOf("sampling"))[0]!.advice).toMatch(/^Run the evaluation under torch\.no_grad/);
  });

  test.each(["ode", "rnn"])(
    "a longer pass of an %s is told so, and what checkpointing each call saves",
    async (name) => {
      const [{ evidence, advice, savingBytes }] = (await findingsOf(`${name}_refused`)) as [Finding];
      expect(evidence).toMatch(
        /^This forward pass was longer than any before it: .* 9\d calls .* had fitted made 40\./,
      );
      expect(advice).toMatch(/^Wrap each call of the model in torch\.utils\.checkpoint/);
      const measured = printed.get(name)!.peak - printed.get(`${name}_checkpointed`)!.peak;
      expect(Math.abs(savingBytes! / measured - 1)).toBeLessThan(0.1);
    },
  );

  test("calls that hand on most of what they keep are not told to checkpoint", async () => {
    const { advice } = (await findingsOf("wide_results"))[0]!;
    expect(advice).toContain("Call backward() after half");
    expect(advice).not.toContain("checkpoint");
  });

  test("cuBLAS's workspace is that wherever it was made, and is named once", async () => {
    const { evidence } = (await findingsOf("workspaces"))[0]!;
    expect(evidence).toContain(
      "In use was 8.00 MiB of workspace. The largest tensors were cuBLAS's workspace (8.00 MiB).",
    );
    const course = `SELECT max(bytes) FILTER (category = 'workspace') AS workspace, max(bytes) FILTER (category = 'other') AS other
      FROM pool_categories SEMI JOIN selected_processes USING (process_id)`;
    const [most] = await ask(profile, only("workspaces"), ({ database }) => database.rows(course));
    expect([most!.workspace, Number(most!.other) < MiB]).toEqual([8 * MiB, true]);
  });

  test("a request that is too large is cut into as many pieces as then fit", async () => {
    expect((await findingsOf("too_large"))[0]!.advice).toContain("in 7 pieces of 9.14 MiB");
    expect(await findingsOf("too_large_in_pieces")).toEqual([]);
  });

  test("results that cat gathers are growth, and no cache", async () => {
    expect((await trainingOf("joined_results")).cacheBytes).toBe(0);
    expect(await findingsOf("joined_results")).toMatchObject([
      { rule: "growth", function: "joined_results", evidence: expect.stringContaining("the results of 20 calls") },
    ]);
  });

  test("where their longer copy is refused, not to gather them is the only advice", async () => {
    expect((await findingsOf("joined_results_refused"))[0]!.advice).toMatch(
      /^Reduce each[^→]*logits_for_metrics \(saves about 3\.88 MiB\)\.$/,
    );
  });

  test("a step that was refused is no usual one", async () => {
    expect((await trainingOf("separate_modules")).peak).toMatchObject({ step: 1, persistentBytes: null });
  });

  test.each([
    ["forecast", "outputs", (19 + 20) * 128 * 256 * 4],
    ["fed_back", "inputs", (23 + 24) * 512 * 64 * 4],
    ["continued_prompt", "cache", (20 + 21) * 128 * 256 * 4],
  ])("the sequence of %s is %s, and no growth", async (name, category, bytes) => {
    expect((await top(profile, { ...only(name), by: "category" }))[0]).toMatchObject({ category, bytes });
    expect(await findingsOf(name)).toEqual([]);
  });

  test("what cat lengthens from step to step is growth, whatever it began with", async () => {
    expect(await findingsOf("memory_bank")).toMatchObject([{ rule: "growth", function: "memory_bank" }]);
  });

  test.each([
    ["rollouts", "rollout", []],
    ["tested_first", "evaluation", [{ rule: "growth" }]],
  ])("the calls without a graph in %s are in the phase %s", async (name, phase, findings) => {
    const { stepCount, phases } = await trainingOf(name);
    const outside = phases.map((each) => each.phase).filter((each) => /rollout|evaluation/.test(each));
    expect([stepCount, outside, await findingsOf(name)]).toMatchObject([12, [phase], findings]);
  });

  test("a rollout that fills the GPU is told to stay on the host", async () => {
    expect(await findingsOf("long_rollout")).toMatchObject([
      {
        evidence: expect.stringMatching(/^A rollout had gathered 7\./),
        advice: expect.stringMatching(/^Keep the rollout/),
      },
    ]);
  });

  test("only what a model keeps from call to call is a KV cache", async () => {
    // The last two lengths are live together.
    expect(await trainingOf("generate")).toMatchObject({ isKvCache: true, cacheBytes: (29 + 30) * 64 * 256 * 4 });
    expect(await trainingOf("generate_without_cache")).toMatchObject({ isKvCache: false, cacheBytes: 0 });
    expect(await findingsOf("generate_without_cache")).toEqual([]);
  });

  test("a search for the batch size has the tensors of each refusal, and one finding", async () => {
    const sizes = printed.get("batch_finder")!.returned!;
    expect(sizes.length).toBeGreaterThan(3);
    for (const [index, size] of sizes.entries()) {
      const batches = (await shapesAt("batch_finder", `refusal:${index + 1}`)).filter((shape) =>
        /^\[\d{4}/.test(shape),
      );
      expect(new Set(batches.map((shape) => Number(shape.slice(1, 5))))).toEqual(new Set([size]));
    }
    const story = `the last of ${sizes.length} refused attempts, as the model's input went from [8000, 64] to [${sizes.at(-1)}, 64]. The program caught it`;
    expect(await findingsOf("batch_finder")).toMatchObject([{ evidence: expect.stringContaining(story) }]);
  });

  test("past a thousand refusals, the last one and the peak are still known", async () => {
    expect(await shapesAt("many_refusals", "refusal:1000")).toEqual(["[1000, 64]"]);
    expect(await shapesAt("many_refusals", "refusal:last")).toEqual(["[1100, 64]"]);
    expect(await shapesAt("many_refusals", "peak")).toEqual(["[5000, 64]", "[1050, 64]"]);
    await expect(shapesAt("many_refusals", "refusal:1002")).rejects.toThrow("only 1,001 refusals");
  });

  test("compiled code has the lines of its source, in both passes", async () => {
    const rows = await top(profile, { ...only("compiled"), by: "line", space: "pool" });
    const bytesAt = (code: string): number => rows.find(({ line }) => line === lineOf(code)).bytes / 4;
    // Each has its result and its weight's gradient. The second also has the gradient of its argument.
    expect(bytesAt("return self.up(hidden)")).toBe(256 * 512 + 512 * 64);
    expect(bytesAt("return self.down(wide)")).toBe(256 * 128 + 128 * 512 + 256 * 512);
    const stacks = await top(profile, { ...only("compiled"), by: "stack", space: "pool" });
    const { stack } = stacks.find((row) => row.function === "widen");
    expect(stack).toContainEqual(expect.objectContaining({ function: "forward", line: lineOf("wide = self.widen") }));
    expect(stack).toContainEqual(expect.objectContaining({ function: "nn.Module: Linear at up" }));
  });

  test("compiled layers have their place in the model, and checkpointing is advised for them", async () => {
    const blocks = await top(profile, { ...only("compiled_layers"), by: "block", at: parseMoment("refusal") });
    const wide = blocks.filter(({ shape }) => shape === "[4096, 512]");
    expect(wide.map(({ modulePath }) => modulePath)).toEqual(Array(5).fill("layers.*.up"));
    // Of five layers' 9 MiB each, one layer's and the five results stay.
    expect(await findingsOf("compiled_layers")).toMatchObject([
      { advice: expect.stringMatching(/^Turn on activation checkpointing/), savingBytes: (45 - 9 - 5) * MiB },
    ]);
  });
});
