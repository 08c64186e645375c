import { isGlibc } from "../host/allocators.ts";
import { formatBytes, formatCount, MiB } from "../units.ts";
import { CALLS_ARE_COSTLY, timeOfCalls } from "./churn.ts";
import type { Rule } from "./finding.ts";
import { findingAt, suspects } from "./user-lines.ts";

const ARE_TINY = `space = 'heap' AND kind = 'native' AND count >= 50000 AND meanSize <= 32 AND meanSize > 0
  AND (${CALLS_ARE_COSTLY} OR ownPeakBytes >= greatest(${MiB}, spacePeakBytes / 50))`;

/** On a 64-bit system glibc adds an 8-byte header, rounds up to 16, and gives no less than 32. */
function glibcChunk(size: number): number {
  return Math.max(32, Math.ceil((size + 8) / 16) * 16);
}

export const tinyAllocations: Rule = async (selection) => {
  const lines = await suspects(selection, ARE_TINY, "count");
  return lines.map((line) => {
    const { count, meanSize } = line;
    const atOnce = Math.round(Math.min(line.ownPeakBytes, line.spacePeakBytes) / meanSize);
    const waste = isGlibc(line.allocator) ? Math.round(atOnce * (glibcChunk(meanSize) - meanSize)) : 0;
    const wastes = waste >= MiB / 16;
    const padding = wastes
      ? ` Up to ${formatCount(atOnce)} lived at once, and glibc spends ${formatBytes(glibcChunk(meanSize))} on each.`
      : "";
    return findingAt("tiny-allocations", line, {
      evidence: `${formatCount(count)} blocks of only ${formatBytes(meanSize)} on average were allocated one by one.${padding}`,
      advice: "Store the values in an array or inside their owner, or take them from a pool.",
      savingBytes: wastes ? waste : null,
      savingNs: timeOfCalls(line, count + line.freedCount),
    });
  });
};
