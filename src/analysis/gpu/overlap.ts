import type { Selection } from "../selection.ts";
import { inScope } from "./scope.ts";

/** Of the time that a direction's copies took, in the events that were kept. */
export interface Overlap {
  /** The share during which a kernel or another copy of the process ran on the same GPU. */
  overlapShare: number | null;
  kernelOverlapShare: number | null;
}

const DIRECTIONS = ["h2d", "d2h", "d2d", "p2p", "h2h"];
const IN_ORDER = "PARTITION BY process_id, device ORDER BY time_ns";

/**
 * Sweeps over the starts and ends of all copies, and reads at each how long kernels have run so far.
 * Work in one stream never overlaps, so a GPU with one stream needs no sweep.
 */
export async function overlaps(selection: Selection): Promise<Map<string, Overlap>> {
  const copies = inScope(selection, "gpu_copies");
  const each = (expression: (direction: string) => string): string => DIRECTIONS.map(expression).join(", ");
  const rows = await selection.database.rows<Overlap & { direction: string }>(`
    WITH concurrent AS (
      SELECT process_id, device FROM ${inScope(selection, "gpu_totals")} WHERE kind IN ('kernel', 'copy')
      GROUP BY ALL HAVING count(DISTINCT stream) <> 1
    ), reach AS (
      SELECT process_id, device, start_ns AS time_ns, end_ns,
        max(end_ns) OVER (${IN_ORDER} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier_ns
      FROM gpu_kernels SEMI JOIN concurrent USING (process_id, device)
    ), clock AS (
      SELECT process_id, device, time_ns, max(end_ns) OVER (${IN_ORDER}) AS until_ns,
        sum(greatest(end_ns - greatest(time_ns, earlier_ns), 0)) OVER (${IN_ORDER})::BIGINT AS busy_ns
      FROM reach
    ), edges AS (
      SELECT process_id, device, direction, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS step
      FROM gpu_copies SEMI JOIN concurrent USING (process_id, device)
    ), read AS (
      SELECT e.*, coalesce(busy_ns - greatest(until_ns - e.time_ns, 0), 0) AS kernel_ns
      FROM edges e ASOF LEFT JOIN clock USING (process_id, device, time_ns)
    ), pieces AS (
      SELECT lead(time_ns) OVER w - time_ns AS ns, lead(kernel_ns) OVER w - kernel_ns AS kernel_ns,
        sum(step) OVER w AS running, ${each((name) => `sum(if(direction = '${name}', step, 0)) OVER w AS ${name}`)}
      FROM read WINDOW w AS (${IN_ORDER} ROWS UNBOUNDED PRECEDING)
    ), shared AS (
      SELECT unnest([${each((name) => `'${name}'`)}]) AS direction,
        unnest([${each((name) => `sum(${name} * if(running > 1, ns, kernel_ns))`)}]) AS any_ns,
        unnest([${each((name) => `sum(${name} * kernel_ns)`)}]) AS kernel_ns
      FROM pieces
    )
    SELECT direction, coalesce(any_ns, 0) / nullif(ns, 0) AS "overlapShare",
      coalesce(kernel_ns, 0) / nullif(ns, 0) AS "kernelOverlapShare"
    FROM (SELECT direction, sum(end_ns - start_ns) AS ns FROM ${copies} GROUP BY 1) JOIN shared USING (direction)`);
  return new Map(rows.map(({ direction, ...overlap }) => [direction, overlap]));
}
