import type { Space } from "../../profile/spaces.ts";
import type { Ending } from "../processes.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { counted } from "../units.ts";
import type { Finding } from "./finding.ts";

/** What one of the user's lines did in one space of one process, leaving out what runtimes set up beneath it. */
export interface UserLine extends Place {
  /** Its number in the table `user_line_sites`. */
  id: number;
  kind: string;
  space: Space;
  processId: number;
  ending: Ending;
  allocator: string | null;
  estimated: boolean;
  /** The line called a library, which allocated. */
  throughLibrary: boolean;
  stackCount: number;
  count: number;
  bytes: number;
  freedCount: number;
  leakedCount: number;
  leakedBytes: number;
  suppressedBytes: number;
  /** The sum over its stacks, and so an upper bound. */
  ownPeakBytes: number;
  meanSize: number;
  maxSize: number;
  meanLifetimeNs: number | null;
  lastNs: number;
  reallocBytes: number;
  movedBytes: number;
  copyCount: number;
  copiedBytes: number;
  growCount: number;
  smallGrowCount: number;
  grownBytes: number;
  /** The rest describes its process. */
  spacePeakBytes: number;
  startNs: number;
  runNs: number;
  resolutionNs: number;
  /** The mean time of a sample of allocator calls. */
  callNs: number | null;
}

export type Suspect = UserLine & { processCount: number };

const SUMS = ["count", "bytes", "freedCount", "leakedCount", "leakedBytes", "suppressedBytes", "ownPeakBytes"];
const RESIZE_SUMS = [
  "reallocBytes",
  "movedBytes",
  "copyCount",
  "copiedBytes",
  "growCount",
  "smallGrowCount",
  "grownBytes",
];

/** Fills the tables that rules query. DuckDB ignores case, so their SQL may name columns as `UserLine` does. */
export async function loadUserLines({ database }: Selection): Promise<void> {
  const sums = [...SUMS, ...RESIZE_SUMS].map(
    (name) => `coalesce(sum(s.${name.replace(/[A-Z]/g, "_$&")}), 0) AS ${name}`,
  );
  await database.run(`
    CREATE OR REPLACE TEMP TABLE user_line_sites AS
    SELECT s.*, l.function, l.file, l.line, l.module, l.kind,
      dense_rank() OVER (ORDER BY process_id, space, device, l.function, l.file, l.line, through_library) AS id
    FROM selected_sites s JOIN locations l ON l.location = s.user_location WHERE in_user_code AND NOT in_setup;

    CREATE OR REPLACE TEMP TABLE user_lines AS
    WITH timing AS (
      SELECT process_id, nullif(ns, 0) / nullif(calls, 0) AS call_ns
      FROM (SELECT process_id, sum(allocator_ns) AS ns FROM threads GROUP BY 1)
      JOIN (SELECT process_id, sum(count) AS calls FROM thread_calls GROUP BY 1) USING (process_id))
    SELECT id, function, file, line, any_value(module) AS module, kind, space, process_id AS processId, p.ending,
      allocator, estimated, through_library AS throughLibrary, count(*) AS stackCount, ${sums},
      sum(s.bytes) / nullif(sum(s.count), 0) AS meanSize, max(max_size) AS maxSize,
      sum(total_lifetime_ns) / nullif(sum(freed_count), 0) AS meanLifetimeNs, max(last_ns) AS lastNs,
      gauge_peak_bytes AS spacePeakBytes, start_ns AS startNs, end_ns - start_ns AS runNs,
      resolution_ns AS resolutionNs, call_ns AS callNs
    FROM user_line_sites s JOIN selected_processes p USING (process_id) LEFT JOIN timing USING (process_id)
    GROUP BY ALL`);
}

const MOST_SUSPECTS = 50;

/** The lines that meet an SQL condition, each in the process where `weight` is largest. Heaviest first. */
export function suspects({ database }: Selection, condition: string, weight: keyof UserLine): Promise<Suspect[]> {
  return database.rows(`
    SELECT *, count(DISTINCT processId) OVER place AS processCount FROM user_lines WHERE ${condition}
    WINDOW place AS (PARTITION BY space, function, file, line)
    QUALIFY row_number() OVER (place ORDER BY ${weight} DESC, id) = 1
    ORDER BY ${weight} DESC, id LIMIT ${MOST_SUSPECTS}`);
}

/** An SQL condition: the line's allocations and frees took a hundredth of the run or, if untimed, were frequent. */
export const CALLS_ARE_COSTLY = "coalesce(2 * count * callNs >= runNs / 100, count >= runNs / 1e5)";

/** The time of that many allocator calls. */
export function timeOfCalls({ callNs }: UserLine, calls: number): number | null {
  return callNs === null ? null : Math.round(calls * callNs);
}

type Verdict = Pick<Finding, "evidence" | "advice"> & Partial<Pick<Finding, "savingBytes" | "savingNs">>;

export function findingAt(rule: string, suspect: Suspect, verdict: Verdict): Finding {
  const { space, function: name, file, line, module, estimated, processCount } = suspect;
  const { evidence, advice, savingBytes = null, savingNs = null } = verdict;
  const others =
    processCount > 1 ? ` Likewise in ${counted(processCount - 1, "other process", "other processes")}.` : "";
  const place = { function: name, file, line, module };
  const sampled = estimated ? " These figures are estimates from sampling." : "";
  return { rule, space, ...place, evidence: evidence + others + sampled, advice, savingBytes, savingNs, estimated };
}
