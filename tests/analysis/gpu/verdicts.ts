/** Each process of a profile is judged alone, so a faulty line and its near misses get a process each. */
import { summary } from "../ask.ts";
import { CALL_NS, gpuScenario, MiB, PINNED_RATE, type Pointer, type Script } from "./script.ts";

export type Case = (script: Script, line: string, block: Pointer) => void;

export const BIG = 40 * MiB;
/** What one blocking copy of BIG pinned bytes costs. */
export const COPY_NS = BIG / PINNED_RATE + CALL_NS;
export const viaTorch = (line: string) => `copy_ @/opt/site-packages/torch/libtorch.so < ${line} /home/u/train.py:1`;

/** The findings of a rule, by the name of the case whose line they blame. */
export async function verdicts(rule: string, cases: Record<string, Case>) {
  const programs = Object.entries(cases).map(
    ([line, play]) =>
      (script: Script) =>
        play(script, line, script.allocate("main", 256 * MiB)),
  );
  const { findings } = await summary(await gpuScenario(...programs));
  return Object.fromEntries(findings.filter((each) => each.rule === rule).map((each) => [each.function, each]));
}

export const names = (found: object) => Object.keys(found).sort();
