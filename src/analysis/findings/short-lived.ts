import { formatBytes, formatCount, formatDuration, KiB } from "../units.ts";
import { type Language, languageOf, type Rule } from "./finding.ts";
import { CREEPS } from "./realloc-growth.ts";
import { CALLS_ARE_COSTLY, findingAt, suspects, timeOfCalls } from "./user-lines.ts";

/** Python code cannot avoid its small objects, and a block that is resized has a rule of its own. */
export const IS_SHORT_LIVED = `space = 'heap' AND freedCount >= 50000 AND meanLifetimeNs < 100e3 AND ${CALLS_ARE_COSTLY}
  AND (kind = 'native' OR meanSize >= ${KiB}) AND NOT ${CREEPS}`;

/** How to use one block again and again. */
export const REUSE_ADVICE: Record<Language, string> = {
  c: "Allocate the buffer once outside the loop and reuse it, or put it on the stack if it is small.",
  "c++": "Declare the object outside the loop and reuse it (clear() keeps a container's capacity), or use std::array.",
  fortran:
    "This is an allocatable, automatic array or hidden temporary. Pass in a work array, write the expression as a loop, or compile with -fstack-arrays; -Warray-temporaries lists temporaries.",
  python: "Reuse one buffer: work in place (a += b, out=), or create it outside the loop.",
  rust: "Declare the Vec or String outside the loop and clear() it, or borrow instead of cloning.",
};

export const shortLived: Rule = async (selection) => {
  const lines = await suspects(selection, IS_SHORT_LIVED, "freedCount");
  return lines.map((line) =>
    findingAt("short-lived", line, {
      evidence: `${formatCount(line.freedCount)} blocks of ${formatBytes(line.meanSize)} were each freed after ${formatDuration(line.meanLifetimeNs!)}, on average.`,
      advice: REUSE_ADVICE[languageOf(line)],
      savingNs: timeOfCalls(line, 2 * line.freedCount),
    }),
  );
};
