/** Whether a pool ends its steps ever fuller. Its rounding alone moves that figure up and down from step to step. */
import { max, min, pairs } from "d3-array";

export interface StepGrowth {
  /** The change of what is in use from one step's end to the next, on average. It is 0 where there is no trend. */
  growthBytesPerStep: number | null;
  /** Three quarters of the steps ended fuller than the one before. */
  growsSteadily: boolean;
}

/** Fewer steps can fall in order by chance, so their change must be a hundredth of what is in use. */
const TELLING_STEPS = 6;

/** `ends` is in the order of the steps. */
export function growthOfSteps(ends: { step: number; bytes: number }[]): StepGrowth {
  if (ends.length < 2) return { growthBytesPerStep: null, growsSteadily: false };
  const levels = ends.map(({ bytes }) => bytes);
  const third = Math.ceil(levels.length / 3);
  const [early, late] = [levels.slice(0, third), levels.slice(-third)];
  const change = levels.at(-1)! - levels[0]!;
  const isApart = min(late)! > max(early)! || max(late)! < min(early)!;
  const isTrend = isApart && (levels.length >= TELLING_STEPS || Math.abs(change) >= levels[0]! / 100);
  const rises = pairs(levels).filter(([before, after]) => after > before).length;
  return {
    growthBytesPerStep: isTrend ? Math.round(change / (ends.at(-1)!.step - ends[0]!.step)) : 0,
    growsSteadily: isTrend && rises >= 0.75 * (levels.length - 1),
  };
}
