/** What the GPU's rules share: choosing the lines to report, and telling of them. */

import type { Space } from "../../../profile/spaces.ts";
import { byName, flag, number, numbers, type Result, selectList, text, typed } from "../../../profile/typed-sql.ts";
import { ofProcesses, onDevice, outsideGaps } from "../../gpu/scope.ts";
import { perSelection } from "../../per-selection.ts";
import { LOCATION, PLACE, placeOf } from "../../place.ts";
import type { Selection } from "../../selection.ts";
import { counted, formatBytes, MiB } from "../../units.ts";
import { type Found, languageOf, type Rule } from "../finding.ts";
import type { RuleId } from "../index.ts";
import { type Words, wordsAt } from "./advice.ts";
import { forAllRounds } from "./rounds.ts";

/** One of the user's lines, in the process where a rule's `saving` or `ns` is largest. */
export const CULPRIT = {
  ...LOCATION,
  kind: text().orNull,
  lineId: number().orNull,
  ...numbers(["processId", "processCount"]),
  /** The rolling window dropped events of that process. */
  isPartial: flag().orNull,
  ...numbers(["count", "bytes"]),
  /** What it cost, and how much of that a fix would save. */
  ns: number().orNull,
  saving: number().orNull,
};
export type Culprit = Result<typeof CULPRIT>;

/** The columns that name a line's copies in one direction, and their sums. */
export const BY_LINE = "process_id, device, line_id, through_library AS throughLibrary, direction";
export const SUMS = "count(*) AS count, sum(bytes) AS bytes, sum(cost_ns) AS ns";

export const COPY_CULPRIT = {
  ...CULPRIT,
  direction: text(),
  /** The line called a library, which copied. */
  throughLibrary: flag().orNull,
  ns: number(),
};
export type CopyCulprit = Result<typeof COPY_CULPRIT>;

/**
 * A GPU that mostly waits for the host does little work, of which a trifle is a large share. The bar is low, since a
 * short trial spends most of its time on loading libraries, and a loop's habit matters more in the real run.
 */
const LEAST_OF_RUN = "active_ns / 1000";

/** An SQL condition: a millisecond, that share of the time that the process's kernels and copies took, and some of the run. */
export function isMaterial(ns: string, share = 0.01): string {
  return `${ns} >= greatest(1e6, ${share} * work_ns, ${LEAST_OF_RUN})`;
}

/** An SQL condition for habits that are wrong at any scale: in a short run, a quarter of that time is enough. */
export function isTelling(ns: string): string {
  return `(${isMaterial(ns)} OR ${ns} >= greatest(2e5, work_ns / 4, ${LEAST_OF_RUN}))`;
}

/** An SQL condition for copies that do nothing at all, which are worth a word even if they are quick. */
export const IS_WASTE = `(bytes >= greatest(${MiB}, copied_bytes / 1000) OR ${isMaterial("ns")})`;

/** An SQL condition for rules that weigh copies against the kernels around them. */
export const SEES_KERNELS =
  "process_id IN (SELECT process_id FROM gpu_recordings WHERE all_kernels AND lost_count = 0)";

const MOST_CULPRITS = 20;

/** The time from a process's first work on a GPU to its last, without the stretches whose events are not all there. */
const overlap = (table: string): string => `coalesce((
  SELECT sum(greatest(least(t.end_ns, last_ns) - greatest(t.start_ns, first_ns), 0)) FROM ${table} t
  WHERE t.process_id = w.process_id), 0)`;
const ACTIVE_NS = `${overlap("gpu_spans")} - ${overlap("gpu_gaps")}`;

/** The denominators are sums of the events that were kept, as the rules' own figures are. */
const loadWorkloads = perSelection(async ({ database }) => {
  await database.run(`
    CREATE TEMP TABLE gpu_workloads AS
    SELECT process_id, work_ns, copied_bytes, isPartial, ${ACTIVE_NS} AS active_ns FROM (
      SELECT process_id, coalesce(sum(end_ns - start_ns), 0) AS work_ns, coalesce(sum(bytes), 0) AS copied_bytes,
        coalesce(bool_or(evicted), false) AS isPartial, min(start_ns) AS first_ns, max(end_ns) AS last_ns
      FROM (
        SELECT process_id, start_ns, end_ns, bytes, NULL::BOOLEAN AS evicted FROM ${outsideGaps(ofProcesses("gpu_copies"))}
        UNION ALL SELECT process_id, start_ns, end_ns, NULL, NULL FROM ${ofProcesses("gpu_kernels")}
        UNION ALL SELECT process_id, NULL, NULL, NULL, evicted_count > 0 FROM ${ofProcesses("gpu_recordings")})
      GROUP BY 1) w`);
});

/**
 * A rule that tells of the rows of `sql` that meet `condition`, one for each line, the costliest first. `sql` gives
 * process_id, device, line_id and the figures of `columns`, by their names. The condition may also use the process's
 * `work_ns`, `active_ns` and `copied_bytes`.
 */
export function gpuRule<C extends typeof CULPRIT>(
  rule: RuleId,
  columns: C,
  sql: string,
  condition: string,
  tell: (line: Result<C>, words: Words, selection: Selection) => Verdict,
): Rule {
  const costliest = "coalesce(saving, ns) DESC NULLS LAST, bytes DESC";
  return async (selection) => {
    await loadWorkloads(selection);
    const lines = await selection.database.select(typed`
      WITH guilty AS MATERIALIZED (
        SELECT *, process_id AS processId, line_id AS lineId, count(DISTINCT process_id) OVER place AS processCount
        FROM (${sql}) LEFT JOIN gpu_workloads USING (process_id) WHERE ${onDevice(selection)} AND ${condition}
        WINDOW place AS (PARTITION BY line_id) QUALIFY row_number() OVER (place ORDER BY ${costliest}, process_id) = 1)
      SELECT ${byName<C>(columns)} FROM guilty LEFT JOIN (
        SELECT line_id, ${selectList(PLACE)}, min(kind) AS kind FROM locations SEMI JOIN guilty USING (line_id) GROUP BY 1
      ) USING (line_id)
      ORDER BY ${costliest}, line_id LIMIT ${MOST_CULPRITS}`);
    const findings: Found[] = [];
    for (const line of lines) {
      const culprit = line as Culprit;
      const found = findingOf(rule, culprit, tell(line, await wordsAt(selection, culprit), selection));
      findings.push(await forAllRounds(selection, found, culprit));
    }
    return findings;
  };
}

export interface Verdict extends Pick<Found, "evidence" | "advice" | "timeNs" | "question"> {
  space?: Space;
  savingBytes?: number;
  /** False for figures that do not come from the rolling window. */
  isPartial?: false;
}

function findingOf(rule: RuleId, culprit: Culprit, { isPartial, ...verdict }: Verdict): Found {
  const { processId, processCount, saving } = culprit;
  const { evidence, space = "device", savingBytes = null } = verdict;
  const notes = [
    processCount > 1 && `Likewise in ${counted(processCount - 1, "other process", "other processes")}.`,
    (isPartial ?? culprit.isPartial) && "These figures cover only the events that were kept.",
    culprit.function === null && "No stack was recorded, so this may be several lines.",
  ];
  const savingNs = saving !== null && saving > 0 ? Math.round(saving) : null;
  const told = [evidence, ...notes].filter(Boolean).join(" ");
  const place = placeOf(culprit);
  return { rule, ...verdict, space, processId, ...place, evidence: told, savingBytes, savingNs, estimated: false };
}

const NOUNS: Record<string, [string, string]> = {
  h2d: ["upload", "uploads"],
  d2h: ["download", "downloads"],
  d2d: ["copy within the GPU", "copies within the GPU"],
  p2p: ["copy between GPUs", "copies between GPUs"],
};

/** "9 uploads of 32.0 MiB", with the mean size. */
export function copiesOf({ count, bytes, direction }: CopyCulprit): string {
  return `${counted(count, ...(NOUNS[direction] ?? ["copy", "copies"]))} of ${formatBytes(bytes / count)}`;
}

export function isPython({ file, kind }: Culprit): boolean {
  return languageOf({ file, kind: kind ?? undefined }) === "python";
}
