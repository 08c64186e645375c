// What the tensors of a real PyTorch are, and who keeps them. Its CPU tensors stand in for a GPU's.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ask, summary, top } from "../../analysis/ask.ts";
import { tidemark } from "../../support/index.ts";
import { PROGRAMS, PYTHON, recordEach } from "./pytorch.ts";
import { savingOf } from "./saving.ts";

const MiB = 1 << 20;
const PLAIN =
  `sound default_device compiled_optimizer step_in_backward custom_function long_batch deep unrolled decode late_peak
  graphs:fixed graphs_of_steps:fixed gathered:fixed cycle:fixed deep:fixed unrolled:fixed`.split(/\s+/);
const WITH_HOLDERS = [
  "graphs",
  "graphs_of_steps",
  "gathered",
  "cycle",
  "graphs_refused",
  "nested_model",
  "solved",
  "refused_after_more",
];

let recordings: ReturnType<typeof recordEach>[];

function recordingOf(name: string) {
  const { profile, printed } = recordings.find((each) => each.printed.has(name))!;
  return { profile, printed: printed.get(name)! };
}

async function run(name: string) {
  const { profile, printed } = recordingOf(name);
  const { pid } = printed;
  const report = await summary(profile, { pid });
  expect(report.spaces.pool!.peakBytes).toBe(printed.peak);
  const rows = (sql: string) => ask(profile, { pid }, ({ database }) => database.rows(sql));
  return { ...report, profile, printed, pid, rows, findings: report.findings.filter(({ space }) => space === "pool") };
}

/** How far the saving of a finding is from the fall of the peak in the fixed program. */
function errorOf({ savingBytes }: { savingBytes: number | null }, name: string, peak: number): number {
  return Math.abs(savingBytes! / (peak - recordingOf(`${name}:fixed`).printed.peak) - 1);
}

const OWN = "SEMI JOIN selected_processes USING (process_id)";

describe.runIf(existsSync(PYTHON))("PyTorch", () => {
  beforeAll(() => {
    const recipes = join(PROGRAMS, "recipes.py");
    recordings = [
      recordEach(recipes, PLAIN),
      recordEach(recipes, WITH_HOLDERS, ["--trace", "heap,cuda-memory", "--scan"]),
    ];
  }, 600_000);

  test("the categories equal the script's own sums, and an evaluation is no step", async () => {
    const { profile, pid, rows, printed, pools, training, findings } = await run("sound");
    const { peak, parameterBytes, gradientBytes, optimizerBytes } = printed;
    const sums = { parameterBytes, gradientBytes, optimizerBytes };
    expect(findings).toEqual([]);
    expect(pools[0]!.categories).toMatchObject({ ...sums, bufferBytes: 4096, temporaryBytes: sums.parameterBytes });
    expect(Object.values(pools[0]!.categories!).reduce((sum, bytes) => sum + bytes)).toBe(peak);
    expect(training).toMatchObject({ stepCount: 6, passesPerStep: 1, growthBytesPerStep: 0 });
    expect(training!.phases.map(({ phase }) => phase)).toContain("evaluation");
    expect(pools[0]!.largestBlocks).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ name: "head.weight", category: "parameters", dtype: "float32", shape: "[2048, 32]" }),
        expect.objectContaining({ name: "exp_avg of embed.weight", category: "optimizer" }),
      ]),
    );
    const highest = `SELECT sum(bytes) AS bytes FROM pool_categories ${OWN} GROUP BY time_ns ORDER BY 1 DESC LIMIT 1`;
    expect(await rows(highest)).toEqual([{ bytes: peak }]);
    const stacks = tidemark([
      "top",
      profile,
      "--by",
      "stack",
      "--space",
      "pool",
      "--limit",
      "0",
      "--process",
      `${pid}`,
    ]).stdout;
    expect(stacks).toMatch(/nn\.Module: Sequential at layers\.\*\.mlp/);
    expect(stacks).not.toMatch(/at::detail|_call_impl/);
  });

  test.each([
    ["default_device", 4],
    ["compiled_optimizer", 2],
    ["step_in_backward", 1],
  ])("the steps of %s", async (name, passesPerStep) => {
    const { training, findings } = await run(name);
    expect([training, findings]).toMatchObject([{ stepCount: 6, passesPerStep, growthBytesPerStep: 0 }, []]);
  });

  test("what a custom Function saved is released by its backward pass, and is no cache", async () => {
    const { training, findings, rows } = await run("custom_function");
    expect([training, findings]).toMatchObject([{ stepCount: 6, cacheBytes: 0 }, []]);
    expect(training!.phases.map(({ phase }) => phase)).not.toContain("evaluation");
    expect(await rows(`SELECT shape FROM pool_blocks ${OWN} WHERE in_kept_graph`)).toEqual([]);
  });

  test.each([
    ["graphs", "kept-graph", "evaluate", "evaluate(): total_loss"],
    ["graphs_of_steps", "kept-graph", "graphs_of_steps", "graphs_of_steps(): history[]"],
    ["gathered", "growth", "predict", "predict(): predictions[]"],
    ["cycle", "reference-cycle", "make_output", null],
  ])("%s is found with its holder, and the fix saves what was said", async (name, rule, blamed, holder) => {
    const { findings, printed } = await run(name);
    expect(findings).toMatchObject([{ rule, function: blamed, holder }]);
    expect(errorOf(findings[0]!, name, printed.peak)).toBeLessThan(0.1);
  });

  test("an evaluation that runs out of memory is told to drop its graphs, and no more", async () => {
    const { findings, training, profile, pid } = await run("graphs_refused");
    expect(training!.stepCount).toBe(3);
    expect(findings.map(({ rule }) => rule)).toEqual(["out-of-memory", "kept-graph"]);
    expect(findings[0]!.evidence).toMatch(/^An evaluation ran with gradients on.* kept by `evaluate\(\): total_loss`/);
    expect(findings[0]!.advice).toMatch(
      /^Run the evaluation under torch\.no_grad\(\)[^→]*\(saves about [\d.]+ MiB\)\.$/,
    );
    const held = await top(profile, { pid, by: "holder", space: "pool", at: "refusal" });
    expect(held.map(({ holder }) => holder)).toContain("graphs_refused(): model.parameters()");
  });

  const heldIn = async (name: string, at?: string): Promise<Record<string, number>> => {
    const { profile, printed } = recordingOf(name);
    const held = await top(profile, { pid: printed.pid, by: "holder", space: "pool", at });
    return Object.fromEntries(held.map(({ holder, bytes }) => [holder, bytes]));
  };

  test("a model's parameters are one holder, however deep it is", async () => {
    expect(await heldIn("nested_model", "refusal")).toEqual({
      "nested_model(): model.parameters()": 4 * (128 * 128 + 12 * 1024),
      "nested_model(): model.buffers()": 4 * 12 * 256,
    });
  });

  test("a graph belongs to the outermost function that has it, though that is a library's", async () => {
    const [holder, bytes] = Object.entries(await heldIn("solved"))[0]!;
    expect(holder).toMatch(/^integrate\(\): solution/);
    expect(bytes).toBeGreaterThan(30 * MiB);
  });

  test("a process that died of a refusal shows what it held then, though it had held more", async () => {
    expect(await heldIn("refused_after_more")).toEqual({ "refused_after_more(): last": 4 * MiB });
    expect(await heldIn("refused_after_more", "refusal")).toEqual({ "refused_after_more(): first": 16 * MiB });
  });

  test("a long batch's logits are named, and checkpointing is not advised where it is on", async () => {
    const [finding] = (await run("long_batch")).findings;
    expect(finding!.evidence).toMatch(
      /^This batch was 4 times as long as any before it: \[4, 128\] against \[4, 32\]\. .*the logits, float32/,
    );
    expect(finding!.advice).toMatch(/^Compute the logits and their loss in 8 chunks/);
    expect(finding!.advice).not.toMatch(/checkpointing/);
  });

  test("checkpointing saves what was said of a deep model", async () => {
    const { findings, printed } = await run("deep");
    expect(findings[0]!.advice).toMatch(/^Turn on activation checkpointing/);
    expect(errorOf(findings[0]!, "deep", printed.peak)).toBeLessThan(0.1);
  });

  test("a backward pass after half of an RNN's calls saves what was said", async () => {
    const { findings, printed } = await run("unrolled");
    const savingBytes = savingOf(findings[0]!.advice, "Call backward() after half as many calls");
    expect(findings[0]!.evidence).not.toContain("logits");
    expect(errorOf({ savingBytes }, "unrolled", printed.peak)).toBeLessThan(0.1);
  });

  test("a cache that grows within a request is named, and is no growth", async () => {
    const { findings, training, pools } = await run("decode");
    expect(findings).toEqual([]);
    expect([training!.cacheBytes, pools[0]!.categories!.cacheBytes]).toEqual([201 << 15, 201 << 15]);
  });

  test("a brief peak after very many tensors is known at its time", async () => {
    const { profile, pid, pools } = await run("late_peak");
    const giant = { bytes: 6 * MiB, dtype: "bfloat16", shape: "[3, 1048576]" };
    expect(await top(profile, { pid, by: "block" })).toMatchObject([giant]);
    const startNs = await ask(profile, { pid }, async ({ originNs }) => originNs);
    const [line] = await top(profile, { pid, by: "line", space: "pool", at: pools[0]!.peakNs! - startNs });
    expect(line).toMatchObject({ liveBytes: giant.bytes, liveCount: 1 });
  });
});
