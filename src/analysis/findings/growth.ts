import { min, pairs, range } from "d3-array";
import { sqlList } from "../../profile/sql.ts";
import { EARLY_CAUSES, HOST_SCANS } from "../../profile/tables/scans.ts";
import { number, numbers, typed } from "../../profile/typed-sql.ts";
import { keptBy, mainHolder } from "../host/holders.ts";
import { isAfterTeardown } from "../host/teardown.ts";
import type { Selection } from "../selection.ts";
import type { Step } from "../timeline.ts";
import { formatBytes, formatDuration, MiB } from "../units.ts";
import { type Found, languageOf, nameOfLine, type Rule } from "./finding.ts";
import { ranOnce, SITES_OF_LINES, type Work, workDuring } from "./repetition.ts";
import { areSampledObjects, fillerOf, mayBeReused } from "./reused-objects.ts";
import { findingAt, keepers, type Suspect } from "./user-lines.ts";

/** Sampled objects must be too many for chance, and matter beside the heap. */
const OBJECTS_MATTER = `ownPeakBytes >= (
  SELECT greatest(48 * any_value(object_sample_bytes), max(peak_bytes) / 50)
  FROM selected_peaks JOIN selected_processes USING (process_id) WHERE process_id = processId AND space IN ('heap', 'custom'))`;
const CANDIDATE = `ownPeakBytes >= ${MiB} AND ownPeakBytes >= spacePeakBytes / 50 AND count >= 16 AND suppressedBytes = 0
  AND (space <> 'custom' OR NOT estimated OR ${OBJECTS_MATTER})`;
const FREE_LISTS =
  " Python passes freed tuples, floats, lists and dicts on to other lines, which is not always seen. If this line keeps nothing, look at the one that fills the container.";
const SHORTEST_RISE_NS = 50e6;
/** The program does no work during the scan before its atexit functions. */
const EXIT_NS = `min(time_ns) FILTER (cause NOT IN ${sqlList(EARLY_CAUSES)})
  - coalesce(sum(duration_ns) FILTER (cause = 'before-atexit'), 0)`;

/** A line's live bytes, when its space was first used, and when its process began to exit. */
interface Course {
  steps: Step[];
  firstNs: number;
  exitNs: number | null;
}

interface Rise {
  start: Step;
  top: Step;
  spanNs: number;
  bytes: number;
  /** How long the process went on after the rise, with the memory still held. */
  heldNs: number;
  /** How long it had used the space before. */
  earlierNs: number;
  /** When all but a twentieth of it had come. */
  nearlyNs: number;
}

export const growth: Rule = async (selection) => {
  const isNoLeak = `(lostBytes < ownPeakBytes / 2 OR ${await isAfterTeardown(selection)})`;
  const lines = await keepers(selection, `${CANDIDATE} AND ${isNoLeak}`, "ownPeakBytes");
  const courses = lines.length > 0 ? await loadCourses(selection, lines) : new Map<number, Course>();
  const findings: Found[] = [];
  const blamed: Suspect[] = [];
  // A list and the objects in it are one problem.
  const isBlamed = (line: Suspect): boolean =>
    blamed.some((other) => other.lineId === line.lineId && [other, line].some(areSampledObjects));
  for (const line of lines) {
    if (isBlamed(line)) continue;
    const rise = courses.has(line.id) && steadyRise(line, courses.get(line.id)!);
    if (
      !rise ||
      (await ranOnce(selection, line)) ||
      isOneOff(line, rise, await workDuring(selection, line, rise.start.timeNs, rise.top.timeNs, rise.nearlyNs))
    )
      continue;
    const holder = await mainHolder(selection, line, rise.bytes);
    const rate = formatBytes((rise.bytes / rise.spanNs) * 1e9);
    const keeper = languageOf(line) === "python" ? "list, dict or cache" : "container or cache";
    const isDoubtful = await mayBeReused(selection, line);
    const filler = isDoubtful && holder ? await fillerOf(selection, line, holder) : undefined;
    const culprit = filler ? { ...filler, space: line.space, estimated: true } : line;
    if (filler && isBlamed(culprit)) continue;
    const what = filler ? "This line fills a container, whose small objects" : "What this line holds";
    const origin = filler ? ` They were first allocated in ${nameOfLine(line)}, which may have freed them since.` : "";
    const found = findingAt("growth", culprit, {
      evidence: `${what} rose steadily to ${formatBytes(rise.top.bytes)} over ${formatDuration(rise.spanNs)}, by ${rate} a second.${origin}`,
      advice: `A longer run needs more. Unless all of it is needed, release each block after use or bound the ${keeper} that keeps it.${isDoubtful && !filler ? FREE_LISTS : ""}`,
      savingBytes: rise.bytes,
    });
    findings.push({ ...found, holder, evidence: found.evidence + keptBy(holder) });
    blamed.push(culprit);
  }
  return findings;
};

/** Loading data also rises, but is then used for a while. Growth goes on for as long as the program works. */
function steadyRise(line: Suspect, { steps, firstNs, exitNs }: Course): Rise | undefined {
  const start = steps[0]!;
  const top = steps.reduce((best, step) => (step.bytes > best.bytes ? step : best));
  const spanNs = top.timeNs - start.timeNs;
  const bytes = top.bytes - start.bytes;
  const endNs = exitNs ?? line.startNs + line.runNs;
  const releaseNs = steps.find((step) => step.timeNs > top.timeNs && step.bytes < top.bytes * 0.75)?.timeNs ?? endNs;
  const heldNs = Math.min(releaseNs, endNs) - top.timeNs;
  const isLarge = bytes >= Math.max(MiB, line.spacePeakBytes / 50);
  const isLong = spanNs >= Math.max(SHORTEST_RISE_NS, (endNs - firstNs) / 5);
  const goesOn = top.timeNs >= (firstNs + endNs) / 2 && heldNs <= spanNs / 2;
  // In `data = load()`, Python frees the old result only once the new one is whole.
  const leftShare = (steps.findLast((step) => step.timeNs <= endNs)?.bytes ?? 0) / top.bytes;
  const wasReplaced = languageOf(line) === "python" && leftShare > 1 / 3 && leftShare < 2 / 3;
  if (!isLarge || !isLong || !goesOn || wasReplaced) return undefined;

  const parts = Math.min(8, Math.floor(spanNs / line.resolutionNs));
  if (parts < 4) return undefined;
  // The line's own temporaries may hide the rise, which its lowest points then still show.
  const levels = [0, spanNs / parts / 2]
    .map((windowNs) => range(parts + 1).map((part) => lowest(steps, start.timeNs + (spanNs * part) / parts, windowNs)))
    .find((each) => each.at(-1)! - start.bytes >= bytes / 2 && isSteady(each));
  if (!levels) return undefined;
  const kept = { ...top, bytes: levels.at(-1)! };
  const keptBytes = kept.bytes - start.bytes;
  const nearlyNs = steps.find((step) => step.bytes >= top.bytes - bytes / 20)!.timeNs;
  return { start, top: kept, spanNs, bytes: keptBytes, heldNs, nearlyNs, earlierNs: start.timeNs - firstNs };
}

/** The fewest live bytes in the window that ends at a time. */
function lowest(steps: Step[], timeNs: number, windowNs: number): number {
  const indexAt = (ns: number): number => steps.findLastIndex((step) => step.timeNs <= ns);
  return min(steps.slice(Math.max(indexAt(timeNs - windowNs), 0), indexAt(timeNs) + 1), ({ bytes }) => bytes)!;
}

function isSteady(levels: number[]): boolean {
  const bytes = levels.at(-1)! - levels[0]!;
  const rises = pairs(levels, (before, after) => after - before);
  const steady = rises.filter((rise) => rise >= bytes / rises.length / 4);
  return steady.length >= 0.75 * rises.length && rises.every((rise) => rise >= -bytes / 10);
}

/**
 * Growth is what repeated work leaves behind. A process that keeps much of what it allocates may instead be building
 * something: a table, if it then goes on to use it, or the small result of a longer phase before.
 */
function isOneOff(line: Suspect, rise: Rise, work: Work): boolean {
  if (work.repeatedShare < 1 / 4) return true;
  // A GPU library plans each shape once, which makes the first round slow. The rounds after it then add nothing.
  if (work.laterTensors >= 1 / 2) return true;
  if (work.keptShare < 1 / 4 || line.ending !== "exit") return false;
  const isUsed = rise.heldNs > rise.spanNs / 6 + line.resolutionNs;
  const isResult = rise.earlierNs - work.setUpNs > rise.spanNs && rise.bytes < line.spacePeakBytes / 4;
  return isUsed || isResult;
}

async function loadCourses({ database }: Selection, lines: Suspect[]): Promise<Map<number, Course>> {
  const columns = {
    ...numbers(["id", "timeNs"]),
    bytes: number("sum(sum(h.bytes - h.freed_bytes)) OVER (PARTITION BY id ORDER BY time_ns)"),
    firstNs: number("any_value(u.first_ns)"),
    exitNs: number("any_value(exit_ns)").orNull,
  };
  const rows = await database.select(typed`
    WITH chosen AS (
      FROM ${SITES_OF_LINES} WHERE id IN (${lines.map(({ id }) => id)})
    ), in_use AS (
      SELECT process_id, space, min(first_ns) AS first_ns FROM selected_sites WHERE count > 0 GROUP BY ALL
    ), exits AS (
      SELECT process_id, ${EXIT_NS} AS exit_ns FROM ${HOST_SCANS} GROUP BY ALL)
    SELECT ${columns} FROM site_history h JOIN chosen USING (process_id, site) JOIN in_use u USING (process_id, space)
    LEFT JOIN exits USING (process_id)
    GROUP BY id, time_ns ORDER BY id, time_ns`);
  const courses = new Map<number, Course>();
  for (const { id, timeNs, bytes, firstNs, exitNs } of rows) {
    if (!courses.has(id)) courses.set(id, { steps: [], firstNs, exitNs });
    courses.get(id)!.steps.push({ timeNs, bytes });
  }
  return courses;
}
