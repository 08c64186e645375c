import { formatBytes, formatCount, MiB } from "../units.ts";
import { kernelEvidence, resizeSaving } from "./churn.ts";
import { type Language, languageOf, type Rule } from "./finding.ts";
import { findingAt, suspects } from "./user-lines.ts";

/**
 * Many small steps, and enough bytes or calls to matter. A line may make temporaries besides, so not every allocation is
 * a step. Sizes that merely jitter are told apart by going nowhere.
 */
export const CREEPS = `(smallGrowCount >= 200 AND smallGrowCount >= count / 6
  AND (maxSize >= 1.4 * meanSize OR smallGrowCount >= 0.8 * count)
  AND (reallocBytes + copiedBytes >= ${16 * MiB} OR smallGrowCount >= 10000))`;

/** It takes at least six steps of under an eighth to do what one doubling does. */
const SHARE_AVOIDED = 5 / 6;

const ADVICE: Record<Language, string> = {
  c: "Keep a capacity and double it when it runs out, or allocate the final size at once.",
  "c++": "Reserve the final size once, or let push_back grow the container: reserve(size() + n) defeats its doubling.",
  fortran: "Keep a count beside a larger array, and double the array with move_alloc when it is full.",
  python: "Collect the pieces in a list and join or concatenate them once, or create the result at its final size.",
  rust: "Use with_capacity or push, not reserve_exact for each element.",
};

export const reallocGrowth: Rule = async (selection) => {
  const lines = await suspects(selection, CREEPS, "smallGrowCount");
  return lines.map((line) => {
    const { growCount, smallGrowCount, grownBytes, maxSize } = line;
    const how = line.copyCount > growCount / 2 ? "replaced by a larger copy" : "regrown";
    const carried = line.movedBytes + line.copiedBytes;
    const moving = carried > 0 ? `, moving ${formatBytes(carried)} in all` : "";
    const step =
      smallGrowCount > 0.9 * growCount ? `${formatBytes(grownBytes / growCount)} on average` : "less than an eighth";
    const savingNs = resizeSaving(line, smallGrowCount * SHARE_AVOIDED);
    return findingAt("realloc-growth", line, {
      evidence: `A block was ${how} ${formatCount(smallGrowCount)} times, by ${step}, up to ${formatBytes(maxSize ?? 0)}${moving}.${kernelEvidence([line], savingNs)}`,
      advice: ADVICE[languageOf(line)],
      savingNs,
    });
  });
};
