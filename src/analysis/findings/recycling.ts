import { counted, formatBytes, formatCount, KiB, MiB } from "../units.ts";
import { languageOf, type Rule } from "./finding.ts";
import { CREEPS } from "./realloc-growth.ts";
import { IS_SHORT_LIVED, REUSE_ADVICE } from "./short-lived.ts";
import { findingAt, suspects, timeOfCalls } from "./user-lines.ts";

/** Large blocks cost by the page, not by the call: 100 MB a second is a few percent of a core in page faults. */
const RECYCLES = `(space = 'heap' OR space = 'mmap' AND NOT throughLibrary)
  AND bytes >= ${256 * MiB} AND bytes >= 50 * ownPeakBytes AND bytes >= runNs / 10 AND NOT ${CREEPS}
  AND (meanSize >= ${4 * KiB} OR kind = 'native' AND NOT coalesce(${IS_SHORT_LIVED}, false))`;

export const recycling: Rule = async (selection) => {
  const lines = await suspects(selection, RECYCLES, "bytes");
  return lines.map((line) => {
    const { bytes, count, ownPeakBytes } = line;
    return findingAt("recycling", line, {
      evidence: `${formatBytes(bytes)} was allocated in ${counted(count, "block")}, ${formatCount(bytes / Math.max(ownPeakBytes, 1))} times the ${formatBytes(ownPeakBytes)} that this line ever held.`,
      advice: REUSE_ADVICE[languageOf(line)],
      savingNs: timeOfCalls(line, 2 * line.freedCount),
    });
  });
};
