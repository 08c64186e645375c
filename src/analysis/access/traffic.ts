/** What kernels read and wrote, by kernel, allocation and source line. */

import type { Space } from "../../profile/spaces.ts";
import { SECTOR_BYTES } from "../../profile/tables/access.ts";
import { type GpuQuery, inScope, ofProcesses, PLACE, perSelection, places, ranked } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { loadUses } from "./uses.ts";

export type Pattern = "contiguous" | "strided" | "stencil" | "scattered";

export interface Traffic {
  kernel: string;
  readBytes: number;
  writtenBytes: number;
  movedBytes: number;
  excessBytes: number;
  /** The bytes asked for, over those of the sectors that were moved. */
  efficiency: number;
  requests: number;
  pattern: Pattern;
}

export interface LaunchTraffic extends Traffic {
  launches: number;
  /** The bytes read and written, over those of the distinct sectors that each launch touched. */
  reuse: number | null;
  /** The distinct sectors of its largest launch, and how many times they would fill the L2 cache. */
  workingSetBytes: number | null;
  l2Share: number | null;
}

/** The line that allocated the memory. All null for what lies in no block, such as variables. */
export type Allocation = Place & { space: Space | null };

export const hasAccesses = perSelection(
  async ({ database }) => (await database.rows(`FROM ${ofProcesses("access_blocks")} LIMIT 1`)).length > 0,
);

const ADJACENT = "sum(contiguous_requests + shifted_requests)";

/** A stencil reads each element a few times, from neighbours whose runs start in the middle of a sector. */
const traffic = (readsPerByte: string): string => `
  sum(read_bytes) AS "readBytes", sum(written_bytes) AS "writtenBytes", sum(moved_bytes) AS "movedBytes",
  sum(excess_bytes) AS "excessBytes", sum(useful_bytes) / nullif(sum(moved_bytes), 0) AS efficiency,
  ${ADJACENT} + sum(strided_requests + scattered_requests) AS requests,
  CASE WHEN sum(scattered_requests) > greatest(${ADJACENT}, sum(strided_requests)) THEN 'scattered'
    WHEN sum(strided_requests) >= ${ADJACENT} THEN 'strided'
    WHEN sum(shifted_requests) >= ${ADJACENT} / 8 AND ${readsPerByte} BETWEEN 1.9 AND 128 THEN 'stencil'
    ELSE 'contiguous' END AS pattern`;

const READS_PER_BYTE = "sum(read_bytes) / nullif(sum(distinct_bytes) FILTER (read_bytes > 0), 0)";

const LAUNCH_TRAFFIC = `${traffic(READS_PER_BYTE)}, count(DISTINCT (process_id, work_id)) AS launches,
  sum(read_bytes + written_bytes) FILTER (distinct_bytes > 0) / nullif(sum(distinct_bytes), 0) AS reuse,
  nullif(max(working_bytes), 0) AS "workingSetBytes", nullif(max(working_bytes / nullif(l2_bytes, 0)), 0) AS "l2Share"`;

const KERNELS = "(SELECT kernel_id, min(name) AS kernel FROM gpu_kernel_names GROUP BY 1)";

/** A row for each launch and block, with the distinct bytes of the launch's rows that agree in `together`. */
async function launchUses(selection: Selection, { blame }: GpuQuery, together = ""): Promise<string> {
  await loadUses(selection);
  return `(
    SELECT u.*, kernel, b.space, p.* EXCLUDE (stack_id), l2_bytes,
      sum(distinct_bytes) OVER (PARTITION BY u.process_id, u.work_id ${together}) AS working_bytes
    FROM timed_uses u JOIN ${KERNELS} USING (kernel_id)
    LEFT JOIN access_blocks b ON b.process_id = u.process_id AND b.block_id = u.block_id
    LEFT JOIN ${places(blame)} p ON p.stack_id = b.stack_id
    LEFT JOIN gpu_properties g ON g.process_id = u.process_id AND g.device = u.device)`;
}

export async function trafficByKernel(selection: Selection, query: GpuQuery = {}): Promise<LaunchTraffic[]> {
  const sql = `SELECT kernel, ${LAUNCH_TRAFFIC} FROM ${await launchUses(selection, query)} GROUP BY kernel_id, kernel`;
  return ranked(selection, sql, query, "movedBytes");
}

const byAllocation = async (selection: Selection, query: GpuQuery, more = ""): Promise<string> => `
  SELECT kernel, space, ${PLACE}, ${LAUNCH_TRAFFIC} ${more} FROM ${await launchUses(selection, query, ", b.space, line_id")}
  GROUP BY kernel_id, kernel, space, line_id`;

export async function trafficByAllocation(
  selection: Selection,
  query: GpuQuery = {},
): Promise<(LaunchTraffic & Allocation)[]> {
  return ranked(selection, await byAllocation(selection, query), query, "movedBytes");
}

/** A run that starts inside a sector costs one sector more, and a warp reaches no more sectors than it has lanes. */
const GAP_BYTES = `greatest(0, least(sum(excess_bytes) - ${SECTOR_BYTES} * sum(shifted_requests),
  32 * ${SECTOR_BYTES} * sum(strided_requests + scattered_requests)))`;

/** With the part of the excess that is due to gaps between a warp's lanes, by which it is sorted. */
export async function gapsByAllocation(
  selection: Selection,
): Promise<(LaunchTraffic & Allocation & { gapBytes: number })[]> {
  return ranked(selection, await byAllocation(selection, {}, `, ${GAP_BYTES} AS "gapBytes"`), {}, "gapBytes");
}

export interface LineTraffic extends Traffic, Allocation {
  /** The kernel's line. Null without line information. */
  kernelFile: string | null;
  kernelLine: number | null;
}

export async function trafficByLine(selection: Selection, query: GpuQuery = {}): Promise<LineTraffic[]> {
  const sql = `
    WITH reuses AS (
      SELECT kernel_id, line_id, ${READS_PER_BYTE} AS reads_per_byte FROM ${await launchUses(selection, query)} GROUP BY ALL)
    SELECT kernel, l.file AS "kernelFile", l.line AS "kernelLine", space, ${traffic("any_value(reads_per_byte)")},
      ${PLACE.replace(/min\(/g, "min(p.")}
    FROM ${inScope(selection, "access_lines")} l
    JOIN ${KERNELS} USING (kernel_id) LEFT JOIN ${places(query.blame)} p USING (stack_id)
    LEFT JOIN reuses r ON r.kernel_id = l.kernel_id AND r.line_id = p.line_id
    GROUP BY l.kernel_id, kernel, l.file, l.line, space, p.line_id`;
  return ranked(selection, sql, query, "movedBytes");
}
