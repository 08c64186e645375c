import { expect, test } from "vitest";
import { summary } from "../ask.ts";
import { type Blocks, MiB, SECOND, scenario } from "../scenario.ts";

const STEPS = Array.from({ length: 12 }, (_, index) => ({ step: index + 1, from: 0.8 + index / 100 }));
const at = (name: string) => ({ stack: `${name} /home/u/train.py:1`, space: "pool", device: 0 });

/** Short steps after a slow start and a far higher peak. The history sees the activations of the last steps only. */
async function findings(keptBytes: (step: number) => number, more: Blocks[] = []) {
  const blocks: Blocks[] = [{ ...at("spike"), size: 900 * MiB, from: 0.1, to: 0.2 }, ...more];
  let held = 0;
  const training_memory = STEPS.map(({ step, from }) => {
    blocks.push({ ...at("activations"), size: 50 * MiB, from: from + 0.002, to: from + (step > 9 ? 0.011 : 0.004) });
    if (keptBytes(step) > 0) blocks.push({ ...at("remember"), size: keptBytes(step), from: from + 0.005 });
    held += keptBytes(step);
    return { process_id: 1, device: 0, owner: "pytorch", step, start_ns: Math.round(from * SECOND), end_bytes: held };
  });
  const { findings } = await summary(await scenario([{ blocks, ending: "signal", signal: 15 }], { training_memory }));
  return findings;
}

test("growth by steps is found behind an earlier peak", async () => {
  const evidence = expect.stringContaining("Each of 10 steps left 1.00 MiB more in use");
  expect(await findings(() => MiB)).toMatchObject([{ rule: "growth", function: "remember", evidence }]);
});

test("what the first steps fill is not growth", async () => {
  expect(await findings((step) => (step < 7 ? MiB : 0))).toEqual([]);
});

test("a line that the history only ever sees busy late in the run is not blamed beside the line that grows", async () => {
  const forward = STEPS.map(({ step, from }) => ({
    ...at("forward"),
    ...(step > 6 ? { size: 50 * MiB, from: from + 0.002, to: from + 0.013 } : { size: 512, from, to: from + 0.001 }),
  }));
  expect(await findings(() => MiB, forward)).toMatchObject([{ rule: "growth", function: "remember" }]);
});
