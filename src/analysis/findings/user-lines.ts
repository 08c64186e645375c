import { COUNTED_SPACES, HOST_SPACES, type Space } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import {
  byName,
  flag,
  number,
  numbers,
  type Result,
  selectList,
  stored,
  text,
  typed,
} from "../../profile/typed-sql.ts";
import { perSelection } from "../per-selection.ts";
import { LOCATION } from "../place.ts";
import type { Ending } from "../processes.ts";
import type { Selection } from "../selection.ts";
import { counted, KiB } from "../units.ts";
import type { Found } from "./finding.ts";
import type { RuleId } from "./index.ts";

const total = (name: string): string => `coalesce(sum(s.${name}), 0)`;

/** Aggregates over a line's sites `s`. */
const OF_SITES = {
  estimated: flag("bool_or(estimated)"),
  /** The line called a library, which allocated. */
  throughLibrary: flag(),
  /** All that it never freed was allocated by a standard container or smart pointer. */
  leaksHaveOwners: flag("coalesce(bool_and(through_standard) FILTER (leaked_bytes > 0), false)"),
  stackCount: number("count(*)"),
  ...numbers(["count", "bytes", "freedCount", "leakedCount", "leakedBytes", "suppressedBytes"], total),
  ...numbers(["reallocBytes", "movedBytes", "copyCount", "copiedBytes"], total),
  ...numbers(["growCount", "smallGrowCount", "grownBytes"], total),
  /** Its page faults and system calls were measured. */
  countsFaults: flag("count(page_faults) > 0"),
  ...numbers(["pageFaults", "faultNs", "faultedBytes", "refaultedBytes", "systemCalls", "slowCallNs"], total),
  ...numbers(["lostBytes"], total),
  /** The lost blocks that no other lost block points to, and the stacks that have any. */
  directCount: number("coalesce(sum(s.lost_count - s.indirect_count), 0)"),
  directBytes: number("coalesce(sum(s.lost_bytes - s.indirect_bytes), 0)"),
  lostStackCount: number("count(*) FILTER (s.lost_count > s.indirect_count)"),
  /** Those blocks, and all that is lost through them. */
  causedBytes: number("coalesce(sum(s.lost_bytes - s.indirect_bytes + s.dependent_bytes), 0)"),
  /** The sum over its stacks, and so an upper bound. */
  ...numbers(["ownPeakBytes"], total),
  meanSize: number("sum(s.bytes) / greatest(sum(s.count), 1)"),
  maxSize: number("max(max_size)").orNull,
  meanLifetimeNs: number("sum(total_lifetime_ns) / nullif(sum(freed_count), 0)").orNull,
  firstNs: number("min(first_ns)"),
  lastNs: number("max(last_ns)"),
  spacePeakBytes: number("max(gauge_peak_bytes)"),
};

/** What one of the user's lines did in one space of one process, leaving out what runtimes set up beneath it. */
export const USER_LINE = {
  /** Its number in the table `user_lines`. */
  id: number("row_number() OVER ()"),
  ...LOCATION,
  lineId: number("lineId"),
  functionId: number(),
  ...byName(OF_SITES),
  /** How much more its space held at its last allocation than at its first. Zero unless it faulted pages in again. */
  spaceGainedBytes: number("coalesce(gained, 0)"),
  kind: text(),
  space: text<Space>(),
  inRustBinary: flag(
    "module_id IN (SELECT module_id FROM locations WHERE starts_with(function, 'std::rt::lang_start'))",
  ),
  ...stored("processes", "processId", "calledExit", "startNs", "resolutionNs", "cpuNs", "lifetimesSampled"),
  allocator: text("coalesce(site_allocator, allocator)").orNull,
  ending: text<Ending>(),
  /** Its process stopped on an error: with a bad status, and by a call of exit or after a refused request. */
  gaveUp: flag("exit_code <> 0 AND (called_exit OR process_id IN (SELECT process_id FROM failures))").orNull,
  runNs: number("end_ns - start_ns"),
  /** The mean time of a sample of its process's allocator calls, and the same without those for large blocks. */
  callNs: number().orNull,
  smallCallNs: number().orNull,
};
export type UserLine = Result<typeof USER_LINE>;

export type Suspect = UserLine & { processCount: number };

/** The sites that findings are about, each with the `line_id` that it is blamed on. A pool's segments are its own. */
export const USERS_SITES = `(
  SELECT s.*, l.location, l.line_id FROM selected_sites s JOIN locations l ON l.location = s.user_location
  ANTI JOIN pool_sites p ON s.space = 'device' AND p.process_id = s.process_id AND p.site = s.site
  WHERE (in_user_code OR is_judged AND s.space IN ${sqlList(HOST_SPACES)})
    AND NOT in_setup AND s.space NOT IN ${sqlList(COUNTED_SPACES)})`;

/** No rule is about a line that did less than this. Leaving those out keeps a thousand ranks quick. */
const WORTH_A_LOOK = `sum(s.bytes) >= ${64 * KiB} OR sum(s.count) >= 10000 OR sum(s.lost_count) > 0`;

/**
 * If true, rules may query the table `user_lines`. DuckDB ignores case, so their SQL may name columns as `UserLine` does.
 */
export async function hasUserLines(selection: Selection): Promise<boolean> {
  return selection.hasUsersCode && hasJudgedLines(selection);
}

const hasJudgedLines = perSelection(async ({ database, hasJudgedCode }): Promise<boolean> => {
  if (!hasJudgedCode) return false;
  await database.run(`
    CREATE OR REPLACE TEMP TABLE user_lines AS
    WITH lines AS (
      SELECT process_id, space, device, line_id AS lineId, min(location) AS location, ${selectList(OF_SITES)},
        arg_max(s.allocator, s.bytes) AS site_allocator
      FROM ${USERS_SITES} s GROUP BY ALL HAVING ${WORTH_A_LOOK}
    ), refaulting AS (
      SELECT process_id, space, line_id AS lineId, through_library AS throughLibrary, min(first_ns) AS from_ns, max(time_ns) AS to_ns
      FROM (FROM ${USERS_SITES} WHERE refaulted_bytes > 0) JOIN (FROM site_history WHERE count > 0) USING (process_id, site)
      GROUP BY ALL
    ), gains AS (
      SELECT process_id, space, lineId, throughLibrary,
        greatest(arg_max(live_bytes, time_ns) - arg_min(live_bytes, time_ns), 0) AS gained
      FROM refaulting JOIN levels USING (process_id, space) JOIN selected_processes USING (process_id)
      WHERE time_ns BETWEEN from_ns AND to_ns - resolution_ns GROUP BY ALL
    ), timing AS (
      SELECT process_id, nullif(ns, 0) / nullif(calls, 0) AS call_ns,
        greatest(ns - large_ns, 0) / nullif(calls, 0) AS small_call_ns
      FROM (SELECT process_id, sum(allocator_ns) AS ns, sum(large_call_ns) AS large_ns FROM threads GROUP BY 1)
      JOIN (SELECT process_id, sum(count) AS calls FROM thread_calls GROUP BY 1) USING (process_id)
    )
    SELECT ${selectList(USER_LINE)}, device
    FROM lines JOIN locations USING (location) JOIN selected_processes USING (process_id)
    LEFT JOIN timing USING (process_id) LEFT JOIN gains USING (process_id, space, lineId, throughLibrary)`);
  return true;
});

const MOST_SUSPECTS = 50;

/** The lines that meet an SQL condition, each in the process where `weight` is largest. Heaviest first. */
export async function suspects(selection: Selection, condition: string, weight: keyof UserLine): Promise<Suspect[]> {
  return selection.hasUsersCode ? keepers(selection, condition, weight) : [];
}

/** The same for leaks and growth, which may be judged in installed code too. */
export async function keepers(selection: Selection, condition: string, weight: keyof UserLine): Promise<Suspect[]> {
  if (!(await hasJudgedLines(selection))) return [];
  const columns = { ...byName(USER_LINE), processCount: number("count(DISTINCT processId) OVER place") };
  return selection.database.select(typed`
    SELECT ${columns} FROM user_lines WHERE ${condition}
    WINDOW place AS (PARTITION BY space, lineId)
    QUALIFY row_number() OVER (place ORDER BY ${weight} DESC, processId) = 1
    ORDER BY ${weight} DESC, lineId LIMIT ${MOST_SUSPECTS}`);
}

type Verdict = Pick<Found, "evidence" | "advice"> & Partial<Pick<Found, "savingBytes" | "savingNs" | "question">>;

export function findingAt(rule: RuleId, suspect: Suspect, verdict: Verdict): Found {
  const { space, function: name, file, line, module, estimated, processId, processCount } = suspect;
  const { evidence, advice, savingBytes = null, savingNs = null, question } = verdict;
  const others =
    processCount > 1 ? ` Likewise in ${counted(processCount - 1, "other process", "other processes")}.` : "";
  const place = { function: name, file, line, module };
  const sampled = estimated ? " These figures are estimates from sampling." : "";
  return {
    rule,
    space,
    processId,
    ...place,
    evidence: evidence + others + sampled,
    advice,
    savingBytes,
    savingNs,
    question,
    estimated,
  };
}
