import { LOGGED_SPACES } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { hasCode } from "../../profile/warning-rows.ts";
import { plainName } from "../function-name.ts";
import { counted, formatBytes, formatCount, formatShare, KiB, MiB } from "../units.ts";
import { type Language, languageOf, type Rule } from "./finding.ts";
import { findingAt, type Suspect, suspects } from "./user-lines.ts";

/** Only a process that exited had the chance to free, and only a whole recording saw its frees. */
const HAD_ITS_CHANCE = `ending = 'exit' AND kind = 'native'
  AND processId NOT IN (SELECT process_id FROM warnings WHERE ${hasCode("recording-stopped")} AND process_id IS NOT NULL)
  AND NOT EXISTS (FROM warnings WHERE ${hasCode("recording-stopped")} AND process_id IS NULL)`;

const MATERIAL = `(leakedBytes >= ${64 * KiB} AND leakedBytes >= spacePeakBytes / 10 AND leakedCount >= 1000
  OR leakedBytes >= ${256 * KiB} AND leakedBytes >= spacePeakBytes / 100
  OR leakedBytes >= ${MiB} AND (leakedBytes >= spacePeakBytes / 1000 OR space IN ${sqlList(LOGGED_SPACES)}))`;

const ADVICE: Partial<Record<Language, string>> = {
  "c++": "Give each block an owner, such as std::unique_ptr or a container, or delete it after its last use.",
  fortran: "Deallocate each pointer before it is reassigned or goes out of scope, or make it allocatable.",
  rust: "Look for a cycle of Rc or Arc, or for Box::leak, into_raw or mem::forget.",
};

export const leak: Rule = async (selection) => {
  const lines = await suspects(selection, `${HAD_ITS_CHANCE} AND ${MATERIAL}`, "leakedBytes");
  return lines.filter(isLost).map((line) => {
    const { leakedBytes, leakedCount, count, space } = line;
    const blocks =
      leakedCount < count ? `${formatCount(leakedCount)} of ${counted(count, "block")}` : counted(count, "block");
    const share = leakedBytes / Math.max(line.spacePeakBytes, leakedBytes);
    return findingAt("leak", line, {
      evidence: `${formatBytes(leakedBytes)} in ${blocks} was never freed: ${formatShare(share)} of the ${space} peak.`,
      advice: `${adviceFor(line)} If it is kept on purpose, list it in a --suppressions file.`,
      savingBytes: leakedBytes,
    });
  });
};

/** Tells lost blocks from those that are made once and used to the end, where a free would save nothing. */
function isLost(line: Suspect): boolean {
  const { leakedCount, stackCount, space } = line;
  // A library's tables and arenas are its own affair, unless the same call piles them up.
  if (line.throughLibrary) return space !== "mmap" && leakedCount >= 64 * stackCount;
  // exit() runs no destructor of a local variable, so what has an owner stays with it. In Rust every block has one.
  if (line.calledExit && (line.leaksHaveOwners || languageOf(line) === "rust")) return false;
  const repeats = leakedCount >= 8 * stackCount || leakedCount >= 100;
  if (line.gaveUp && !repeats) return false;
  if (LOGGED_SPACES.includes(space)) return true;
  // Fortran never deallocates the arrays of modules and of the main program.
  if (languageOf(line) === "fortran") return repeats && line.lastNs > line.startNs + line.runNs / 4;
  const isLarge = line.leakedBytes >= (leakedCount > stackCount ? 4 : 16) * MiB;
  const isLargeAndLocal = isLarge && plainName(line.function ?? "") !== "main";
  return repeats || (line.growCount === 0 && (line.freedCount > 0 || isLargeAndLocal));
}

function adviceFor(line: Suspect): string {
  if (line.throughLibrary) return "Release what the library call on this line returns.";
  if (LOGGED_SPACES.includes(line.space))
    return "Free each block after its last use, with the call that matches its allocation.";
  if (line.space === "mmap") return "Unmap the whole of each mapping after its last use.";
  return ADVICE[languageOf(line)] ?? "Free each block after its last use.";
}
