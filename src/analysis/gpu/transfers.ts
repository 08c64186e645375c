/** What was copied, how fast, and by whom. */

import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { HOST_KIND, LARGE_BYTES, LIMITS, type Limited, SMALL_BYTES } from "./links.ts";
import { type Overlap, overlaps } from "./overlap.ts";
import { type GpuQuery, inScope, PLACE, places, ranked, TIMED, type Timed } from "./scope.ts";

export interface Transfers extends Timed, Limited {
  bytes: number;
  meanSize: number;
  pageableBytes: number;
  /** Over the time that the GPU spent on them. */
  bytesPerSecond: number | null;
  /** The share of their limit which they reached. */
  efficiency: number | null;
}

export interface Direction extends Transfers, Overlap {
  smallCount: number;
  largeCount: number;
  /** Copies with the source, target and size of an earlier one, in the events that were kept. Their bytes may differ. */
  repeatedCount: number | null;
}

export interface SizeClass extends Transfers {
  /** From this size up to twice it. */
  minSize: number | null;
  hostKind: string | null;
}

/** Copies from one line that agree in source, target and size, in the events that were kept. */
export interface AlikeCopies extends Place, Timed {
  direction: string;
  hostKind: string | null;
  size: number;
  bytes: number;
  bytesPerSecond: number | null;
  sourceAddress: number | null;
  targetAddress: number | null;
  firstNs: number;
  meanIntervalNs: number | null;
}

const RATE = "sum(bytes) * 1e9 / nullif(sum(time_ns), 0)";

/** Copies that beat a limit from properties took another path, such as NVLink to the host or a cache, so it is not theirs. */
const LIMIT = `if(bool_and(limit_rate IS NOT NULL)
    AND (min(limit_source) = 'probe' OR sum(bytes / limit_rate) * 1e9 <= 1.05 * sum(time_ns)),
  sum(bytes) / nullif(sum(bytes / limit_rate), 0), NULL)`;

const FIGURES = `direction, ${TIMED}, sum(bytes) AS bytes, sum(bytes) / nullif(sum(count), 0) AS "meanSize",
  coalesce(sum(bytes) FILTER (${HOST_KIND} = 'pageable'), 0) AS "pageableBytes", ${RATE} AS "bytesPerSecond",
  ${LIMIT} AS "limitBytesPerSecond", if("limitBytesPerSecond" IS NULL, NULL, min(limit_source)) AS "limitSource",
  "bytesPerSecond" / "limitBytesPerSecond" AS efficiency`;

function copyTotals(selection: Selection): string {
  return `(SELECT *, name AS direction FROM ${inScope(selection, "gpu_totals")} WHERE kind = 'copy')
    LEFT JOIN ${LIMITS} USING (process_id, device, direction)`;
}

export async function directions(selection: Selection, query: GpuQuery = {}): Promise<Direction[]> {
  const rows = await ranked<Omit<Direction, keyof Overlap>>(
    selection,
    `WITH repeats AS (
       SELECT direction, sum(count - 1) AS repeats FROM (
         SELECT direction, count(*) AS count FROM ${inScope(selection, "gpu_copies")}
         WHERE source_address IS NOT NULL AND target_address IS NOT NULL
         GROUP BY process_id, direction, source_address, target_address, bytes)
       GROUP BY 1)
     SELECT ${FIGURES}, coalesce(sum(count) FILTER (min_bytes < ${SMALL_BYTES}), 0) AS "smallCount",
       coalesce(sum(count) FILTER (min_bytes >= ${LARGE_BYTES}), 0) AS "largeCount", any_value(repeats) AS "repeatedCount"
     FROM ${copyTotals(selection)} LEFT JOIN repeats USING (direction) GROUP BY direction`,
    query,
    "timeNs",
  );
  const shares = rows.length > 0 ? await overlaps(selection) : undefined;
  return rows.map((row) => ({ ...row, overlapShare: null, kernelOverlapShare: null, ...shares?.get(row.direction) }));
}

export function transfersByLine(selection: Selection, query: GpuQuery = {}): Promise<(Place & Transfers)[]> {
  const sql = `SELECT ${PLACE}, ${FIGURES}
    FROM ${copyTotals(selection)} LEFT JOIN ${places(query.blame)} USING (stack_id) GROUP BY line_id, direction`;
  return ranked(selection, sql, query, "timeNs");
}

export function transfersByRange(
  selection: Selection,
  query: GpuQuery = {},
): Promise<(Transfers & { range: string | null })[]> {
  const sql = `SELECT "range", ${FIGURES} FROM ${copyTotals(selection)} GROUP BY "range", direction`;
  return ranked(selection, sql, query, "timeNs");
}

/** Bandwidth against size. */
export function transfersBySize(selection: Selection, query: GpuQuery = {}): Promise<SizeClass[]> {
  const sql = `SELECT min_bytes AS "minSize", ${HOST_KIND} AS "hostKind", ${FIGURES}
    FROM ${copyTotals(selection)} GROUP BY 1, 2, direction`;
  return ranked(selection, sql, query, "minSize");
}

/** Sorted by `size` they are the largest copies, and by `count` the most repeated. */
export function alikeCopies(selection: Selection, query: GpuQuery = {}): Promise<AlikeCopies[]> {
  const sql = `SELECT ${PLACE}, direction, min(${HOST_KIND}) AS "hostKind", c.bytes AS size, ${TIMED},
      sum(bytes) AS bytes, ${RATE} AS "bytesPerSecond", source_address AS "sourceAddress",
      target_address AS "targetAddress", min(start_ns) AS "firstNs",
      (max(start_ns) - min(start_ns)) / nullif(count(*) - 1, 0) AS "meanIntervalNs"
    FROM (SELECT *, 1 AS count, end_ns - start_ns AS time_ns FROM ${inScope(selection, "gpu_copies")}) c
    LEFT JOIN ${places(query.blame)} USING (stack_id)
    GROUP BY process_id, line_id, direction, source_address, target_address, c.bytes`;
  return ranked(selection, sql, query, "timeNs");
}
