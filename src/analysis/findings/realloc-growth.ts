import { formatBytes, formatCount, MiB } from "../units.ts";
import { type Language, languageOf, type Rule } from "./finding.ts";
import { findingAt, suspects, timeOfCalls } from "./user-lines.ts";

/** Many steps, most of them small beside the block, and enough bytes or calls to matter. */
const CREEPS = `smallGrowCount >= 200 AND smallGrowCount >= growCount / 2 AND smallGrowCount >= count / 8
  AND grownBytes < growCount * meanSize / 16
  AND (reallocBytes + copiedBytes >= ${16 * MiB} OR smallGrowCount >= 10000)`;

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
    const doublings = Math.ceil(Math.log2(maxSize + 1)) * Math.ceil(grownBytes / Math.max(maxSize, 1));
    return findingAt("realloc-growth", line, {
      evidence: `A block was ${how} ${formatCount(growCount)} times, by ${formatBytes(grownBytes / growCount)} on average, up to ${formatBytes(maxSize)}${moving}.`,
      advice: ADVICE[languageOf(line)],
      savingNs: timeOfCalls(line, Math.max(smallGrowCount - doublings, 0)),
    });
  });
};
