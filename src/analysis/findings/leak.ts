import { text } from "../../profile/typed-sql.ts";
import { plainName } from "../function-name.ts";
import { isAfterTeardown } from "../host/teardown.ts";
import { counted, formatBytes, formatCount, formatShare, KiB, MiB } from "../units.ts";
import { type Language, languageOf, type Rule } from "./finding.ts";
import { findingAt, keepers, type Suspect } from "./user-lines.ts";

/** A loss that repeats grows with the run, so it counts while it is still small. */
const REPEATS = "(directCount >= 8 * lostStackCount OR directCount >= 100)";
const MATERIAL = `(${REPEATS} AND causedBytes >= ${4 * KiB}
  OR causedBytes >= if(throughLibrary, ${MiB}, ${64 * KiB}) AND causedBytes >= spacePeakBytes / 1000)`;

/** A Fortran program has a name of its own, and a compiler's main in the same file calls it. */
const FORTRAN_PROGRAMS = `FROM frames m JOIN stacks p USING (frame_id) JOIN stacks s ON s.parent_id = p.stack_id
  JOIN frames f ON f.file = m.file AND f.frame_id = s.frame_id WHERE m.function = 'main' AND m.file ILIKE '%.f%'`;

const ADVICE: Partial<Record<Language, string>> = {
  "c++": "Give each block an owner, such as std::unique_ptr or a container, or delete it after its last use.",
  fortran: "Deallocate each pointer before it is reassigned or goes out of scope, or make it allocatable.",
  rust: "Look for a cycle of Rc or Arc, or for Box::leak, into_raw or mem::forget.",
};

/** Blocks on the host that no pointer reaches. A block that is lost only because another is counts for that one's line. */
export const leak: Rule = async (selection) => {
  const lines = await keepers(selection, `${MATERIAL} AND NOT ${await isAfterTeardown(selection)}`, "causedBytes");
  const inFortran = lines.some((line) => languageOf(line) === "fortran");
  const mains = ["main", ...(inFortran ? await selection.database.values(text("f.function"), FORTRAN_PROGRAMS) : [])];
  return lines
    .filter((line) => !wasInUseToTheEnd(line, mains))
    .map((line) => {
      const { directCount, directBytes, causedBytes, count, space } = line;
      const blocks =
        directCount < count ? `${formatCount(directCount)} of ${counted(count, "block")}` : counted(count, "block");
      const more =
        causedBytes > directBytes
          ? `, and so to ${formatBytes(causedBytes - directBytes)} that only ${directCount === 1 ? "it points" : "they point"} to`
          : "";
      const share = formatShare(causedBytes / Math.max(line.spacePeakBytes, causedBytes));
      const isOnce = directCount <= line.lostStackCount;
      return findingAt("leak", line, {
        evidence: `No pointer is left to ${formatBytes(directBytes)} in ${blocks}${more}: ${share} of the ${space} peak.${isOnce ? " Each call path lost one block, so this did not repeat." : ""}`,
        advice: adviceFor(line),
        // A block that was lost once may have been in use until the end.
        savingBytes: isOnce ? null : causedBytes,
      });
    });
};

/**
 * A compiler drops a pointer after its last use, so a block that a local variable owned can be lost just before the end.
 * That is so for main's own, for the locals of a Fortran program, and for the owners whose destructors exit does not run.
 */
function wasInUseToTheEnd(line: Suspect, mains: string[]): boolean {
  if (line.directCount > line.lostStackCount) return false;
  const isOfMain = mains.includes(plainName(line.function ?? ""));
  return isOfMain || Boolean(line.calledExit && (line.leaksHaveOwners || line.gaveUp));
}

function adviceFor(line: Suspect): string {
  if (line.throughLibrary)
    return "Release what the library call on this line returns. If it returns nothing to release, the leak is the library's.";
  if (line.space === "mmap") return "Unmap the whole of each mapping after its last use.";
  return ADVICE[languageOf(line)] ?? "Free each block after its last use.";
}
