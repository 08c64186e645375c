import type { Selection } from "../selection.ts";
import { inScope } from "./scope.ts";

/** Of the time that a direction's copies took, in the events that were kept. */
export interface Overlap {
  /** The share during which a kernel or another copy of the process ran on the same GPU. */
  overlapShare: number | null;
  kernelOverlapShare: number | null;
}

const DIRECTIONS = ["h2d", "d2h", "d2d", "p2p", "h2h"];
/** Time is cut into slots of about 65 µs. Most kernels share none with a copy, and need no sorting. */
const SLOT_BITS = 16;

const each = (expression: (direction: string) => string): string => `[${DIRECTIONS.map(expression)}]`;

/**
 * Sweeps over the starts and ends of copies and kernels, counting what runs in each piece of time. Work in one stream
 * never overlaps, and neither does work that ends before the next starts and starts after all earlier has ended.
 */
export async function overlaps(selection: Selection): Promise<Map<string, Overlap>> {
  const rows = await selection.database.rows<Overlap & { direction: string }>(`
    WITH concurrent AS (
      SELECT process_id, device, row_number() OVER ()::INTEGER AS gpu
      FROM (
        SELECT process_id, device FROM ${inScope(selection, "gpu_totals")} WHERE kind IN ('kernel', 'copy')
        GROUP BY ALL HAVING count(DISTINCT stream) <> 1)
    ), copies AS (
      SELECT gpu, direction, start_ns, end_ns FROM gpu_copies JOIN concurrent USING (process_id, device)
    ), slots AS (
      SELECT DISTINCT gpu, unnest(generate_series((start_ns >> ${SLOT_BITS}) - 1, end_ns >> ${SLOT_BITS})) AS slot FROM copies
    ), kernels AS NOT MATERIALIZED (
      SELECT gpu, NULL AS direction, start_ns, end_ns FROM gpu_kernels JOIN concurrent USING (process_id, device)
    ), crowded AS (
      FROM (
        FROM copies UNION ALL FROM kernels WHERE end_ns - start_ns > 1 << ${SLOT_BITS}
        UNION ALL FROM kernels k SEMI JOIN slots s ON s.gpu = k.gpu AND slot = start_ns >> ${SLOT_BITS}
        WHERE end_ns - start_ns <= 1 << ${SLOT_BITS})
      WINDOW w AS (PARTITION BY gpu ORDER BY start_ns)
      QUALIFY end_ns > lead(start_ns) OVER w OR start_ns < max(end_ns) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ), pieces AS (
      SELECT lead(time_ns) OVER w - time_ns AS ns, sum(step) OVER w AS running,
        sum(if(direction IS NULL, step, 0)) OVER w AS kernels,
        ${DIRECTIONS.map((name) => `sum(if(direction = '${name}', step, 0)) OVER w AS ${name}`)}
      FROM (SELECT gpu, direction, unnest([start_ns, end_ns]) AS time_ns, unnest([1, -1]) AS step FROM crowded)
      WINDOW w AS (PARTITION BY gpu ORDER BY time_ns ROWS UNBOUNDED PRECEDING)
    ), shared AS (
      SELECT unnest(${each((name) => `'${name}'`)}) AS direction,
        unnest(${each((name) => `sum(${name} * ns) FILTER (running > 1)`)}) AS any_ns,
        unnest(${each((name) => `sum(${name} * ns) FILTER (kernels > 0)`)}) AS kernel_ns
      FROM pieces)
    SELECT direction, coalesce(any_ns, 0) / nullif(ns, 0) AS "overlapShare",
      coalesce(kernel_ns, 0) / nullif(ns, 0) AS "kernelOverlapShare"
    FROM (SELECT direction, sum(end_ns - start_ns) AS ns FROM ${inScope(selection, "gpu_copies")} GROUP BY 1)
    JOIN shared USING (direction)`);
  return new Map(rows.map(({ direction, ...overlap }) => [direction, overlap]));
}
