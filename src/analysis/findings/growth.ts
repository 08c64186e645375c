import { number, numbers, typed } from "../../profile/typed-sql.ts";
import { keptBy, mainHolder } from "../host/holders.ts";
import type { Selection } from "../selection.ts";
import type { Step } from "../timeline.ts";
import { formatBytes, formatDuration, MiB } from "../units.ts";
import { type Found, languageOf, type Rule } from "./finding.ts";
import { findingAt, type Suspect, suspects, USERS_SITES } from "./user-lines.ts";

/** One long call, such as a join of two tables, rises too. But it makes a few large blocks, each for another purpose. */
const CANDIDATE = `ownPeakBytes >= ${MiB} AND ownPeakBytes >= spacePeakBytes / 50 AND count >= 16 AND suppressedBytes = 0
  AND oneOffBytes < ownPeakBytes / 2 AND lostBytes < ownPeakBytes / 2`;
const SHORTEST_RISE_NS = 50e6;

/** A line's live bytes, and when its space was first used. */
interface Course {
  steps: Step[];
  firstNs: number;
}

export const growth: Rule = async (selection) => {
  const lines = await suspects(selection, CANDIDATE, "ownPeakBytes");
  const courses = lines.length > 0 ? await loadCourses(selection, lines) : new Map<number, Course>();
  const findings: Found[] = [];
  for (const line of lines) {
    for (const found of courses.has(line.id) ? judge(line, courses.get(line.id)!) : []) {
      const holder = await mainHolder(selection, line, found.savingBytes!);
      findings.push({ ...found, holder, evidence: found.evidence + keptBy(holder) });
    }
  }
  return findings;
};

/** Loading data also rises, but is then used for a while. Growth goes on for as long as the program works. */
function judge(line: Suspect, { steps, firstNs }: Course): Found[] {
  const start = steps[0]!;
  const top = steps.reduce((best, step) => (step.bytes > best.bytes ? step : best));
  const spanNs = top.timeNs - start.timeNs;
  const riseBytes = top.bytes - start.bytes;
  const endNs = line.startNs + line.runNs;
  const releaseNs = steps.find((step) => step.timeNs > top.timeNs && step.bytes < top.bytes / 2)?.timeNs ?? endNs;
  const isLarge = riseBytes >= Math.max(MiB, line.spacePeakBytes / 50);
  const isLong = spanNs >= Math.max(SHORTEST_RISE_NS, (endNs - firstNs) / 5);
  const goesOn = top.timeNs >= (firstNs + endNs) / 2 && releaseNs - top.timeNs <= spanNs / 2;
  // The last of a program's phases builds its result. Python's imports and a GPU's set-up make any loop look as short.
  const isLastPhase =
    line.kind === "native" &&
    line.space === "heap" &&
    spanNs < (endNs - firstNs) / 2 &&
    riseBytes < line.spacePeakBytes / 4;
  if (!isLarge || !isLong || !goesOn || isLastPhase) return [];

  const parts = Math.min(8, Math.floor(spanNs / line.resolutionNs));
  const liveAfter = (part: number): number =>
    steps.findLast((step) => step.timeNs <= start.timeNs + (spanNs * part) / parts)!.bytes;
  const rises = Array.from({ length: parts }, (_, part) => liveAfter(part + 1) - liveAfter(part));
  const steady = rises.filter((rise) => rise >= riseBytes / parts / 4).length >= 0.75 * parts;
  if (parts < 4 || !steady || rises.some((rise) => rise < -riseBytes / 10)) return [];

  const rate = formatBytes((riseBytes / spanNs) * 1e9);
  const holder = languageOf(line) === "python" ? "list, dict or cache" : "container or cache";
  return [
    findingAt("growth", line, {
      evidence: `What this line holds rose steadily to ${formatBytes(top.bytes)} over ${formatDuration(spanNs)}, by ${rate} a second.`,
      advice: `A longer run needs more. Unless all of it is needed, release each block after use or bound the ${holder} that keeps it.`,
      savingBytes: riseBytes,
    }),
  ];
}

async function loadCourses({ database }: Selection, lines: Suspect[]): Promise<Map<number, Course>> {
  const columns = {
    ...numbers(["id", "timeNs"]),
    bytes: number("sum(sum(h.bytes - h.freed_bytes)) OVER (PARTITION BY id ORDER BY time_ns)"),
    firstNs: number("any_value(u.first_ns)"),
  };
  const rows = await database.select(typed`
    WITH chosen AS (
      SELECT id, process_id, site, s.space FROM ${USERS_SITES} s JOIN user_lines u
        ON process_id = processId AND s.space = u.space AND line_id = lineId AND through_library = throughLibrary
        AND s.device IS NOT DISTINCT FROM u.device
      WHERE id IN (${lines.map(({ id }) => id)})
    ), in_use AS (
      SELECT process_id, space, min(first_ns) AS first_ns FROM selected_sites WHERE count > 0 GROUP BY ALL)
    SELECT ${columns} FROM site_history h JOIN chosen USING (process_id, site) JOIN in_use u USING (process_id, space)
    GROUP BY id, time_ns ORDER BY id, time_ns`);
  const courses = new Map<number, Course>();
  for (const { id, timeNs, bytes, firstNs } of rows) {
    if (!courses.has(id)) courses.set(id, { steps: [], firstNs });
    courses.get(id)!.steps.push({ timeNs, bytes });
  }
  return courses;
}
