/** What the two rules on pageable memory share. */

import { number, type Result, text } from "../../../profile/typed-sql.ts";
import { type LimitSource, SMALL_BYTES } from "../../gpu/links.ts";
import { perSelection } from "../../per-selection.ts";
import { formatDuration, formatRate } from "../../units.ts";
import type { Rule } from "../finding.ts";
import type { RuleId } from "../index.ts";
import { sentences, type Words } from "./advice.ts";
import { BY_LINE, COPY_CULPRIT, gpuRule, isMaterial, isPython, SUMS, type Verdict } from "./culprits.ts";

const PAGEABLE = {
  ...COPY_CULPRIT,
  bestRate: number().orNull,
  rateSource: text<LimitSource | "run">().orNull,
};
export type Pageable = Result<typeof PAGEABLE>;

/** Frameworks make a blocking copy out of an asynchronous one and a wait, and then their caller asked for no more. */
const AWAITED = `
  SELECT m.process_id, m.id FROM pageable m ASOF JOIN gpu_calls c
    ON c.process_id = m.process_id AND c.thread = m.thread AND c.start_ns >= m.call_end_ns
  WHERE c.name LIKE '%StreamSynchronize'`;

const HOST_BUFFER = "if(direction = 'h2d', source_address, target_address)";

/** One line, such as a trainer's `fit`, may move a model once and also upload each batch. Pinning helps only the latter. */
const IS_REPEATED = `NOT through_library OR count(DISTINCT kernels) OVER same_way > 1
  OR count(*) OVER same_way > count(DISTINCT ${HOST_BUFFER}) OVER same_way`;

export const loadPageableLines = perSelection(async ({ database }) => {
  const large = `FROM gpu_moves WHERE is_users AND host_kind = 'pageable' AND bytes >= ${SMALL_BYTES}`;
  const byLibrary = await database.exists(`${large} AND is_async AND through_library`);
  await database.run(`
    CREATE TEMP TABLE gpu_pageable_lines AS
    WITH pageable AS (
      ${large} WINDOW same_way AS (PARTITION BY process_id, stack_id, direction) QUALIFY ${IS_REPEATED}
    ), awaited AS (${AWAITED} AND ${byLibrary} AND through_library)
    SELECT l.*, best_rate AS bestRate, rate_source AS rateSource, ns - bytes / best_rate AS saving
    FROM (
      SELECT ${BY_LINE}, ${SUMS}, count(DISTINCT kernels) AS rounds, max(cost_ns) AS slowest_ns,
        count(*) / nullif(count(DISTINCT ${HOST_BUFFER}), 0) AS uses,
        count(*) FILTER (is_async AND a.id IS NULL) > count(*) / 2 AS meantAsync
      FROM pageable LEFT JOIN awaited a USING (process_id, id) GROUP BY ALL) l
    JOIN gpu_rates USING (process_id, device, direction)`);
});

/**
 * Pinning costs more than one copy saves, so it pays only where a line copies again and again. One slow call, as when
 * the thread lost its CPU, is no habit.
 */
export const RECURS = `(rounds >= 3 OR uses >= 3) AND ${isMaterial("coalesce(saving, ns) - slowest_ns")}`;

export const pageableRule = (rule: RuleId, condition: string, tell: (line: Pageable, words: Words) => Verdict): Rule =>
  gpuRule(rule, PAGEABLE, "FROM gpu_pageable_lines", `${condition} AND ${isMaterial("coalesce(saving, ns)")}`, tell);

/** "took 48 ms, at 5.4 GB/s. Pinned copies reached 45 GB/s in this run." */
export function slowness({ ns, bytes, bestRate, rateSource }: Pageable): string {
  const own = `${formatDuration(ns)}, at ${formatRate((bytes / ns) * 1e9)}.`;
  if (bestRate === null) return own;
  const best = formatRate(bestRate * 1e9);
  if (rateSource === "run") return `${own} Pinned copies reached ${best} in this run.`;
  if (rateSource === "probe") return `${own} Pinned copies reached ${best} in \`tidemark probe\`.`;
  return `${own} By its properties the link carries up to ${best}, which the saving assumes.`;
}

export function pinningAdvice(line: Pageable, { pinUpload, pinDownload, hiddenCopies }: Words): string {
  const isUpload = line.direction === "h2d";
  return sentences(
    hiddenCopies,
    `Keep the host's ${isPython(line) ? "array" : "buffer"} in pinned memory that is made once and reused (${isUpload ? pinUpload : pinDownload}).`,
    isPython(line) && !isUpload && "The next download overwrites it, so copy out what must be kept.",
  );
}
