import { number, type Result, text, typed } from "../../profile/typed-sql.ts";
import { PLACE } from "../place.ts";
import type { Selection } from "../selection.ts";
import { type GpuQuery, inScope, PROCESS, places, ranked } from "./scope.ts";
import { extentOf, SIDES } from "./shapes.ts";

/** A halo is thin, and lies at an end of its block. A column of a grid starts near the first byte. */
const IS_EDGE = "bytes <= size / 8 AND (start < size / 8 OR start + extent > size * 7 / 8)";
/** A cell of a three-dimensional grid has 26 neighbours, each with a halo in and a halo out. */
const MOST_HALO_PARTS = 52;

/** A few edges, about equally often: at both ends, or one sent and another received. Whole copies load and save the grid. */
const IS_HALO = `count(*) FILTER (is_halo) >= 0.8 * count(*) FILTER (bytes < size / 2)
  AND count(*) FILTER (is_halo) > count(*) FILTER (bytes >= size / 2)
  AND entropy(start) FILTER (is_halo) BETWEEN 0.9 AND log2(${MOST_HALO_PARTS}) + 0.1
  AND (min(start) FILTER (is_halo) < size / 8 AND max(start + extent) FILTER (is_halo) > size * 7 / 8
    OR bool_or(inward) FILTER (is_halo) AND NOT bool_and(inward) FILTER (is_halo))`;

/** How a copy follows the one before it in the same direction. A first one, or one that starts over, says nothing. */
const MOVE = `CASE
  WHEN extent > bytes THEN 'strided'
  WHEN step IS NULL OR step < 0 AND start = lowest THEN NULL
  WHEN step IN (0, last_extent, -extent) THEN 'streaming'
  WHEN step IN (lag(step) OVER sequence, lead(step) OVER sequence) THEN 'strided'
  ELSE 'scattered' END`;

const moves = (name: string): string => `count(*) FILTER (move = '${name}')`;

/** How one block was copied to and from, in the events that were kept. Its place is where it was allocated. */
const COPY_PATTERN = {
  ...PLACE,
  ...PROCESS,
  allocationId: number(),
  space: text(),
  size: number(),
  pattern: text<"streaming" | "strided" | "halo" | "scattered">(`CASE WHEN ${IS_HALO} THEN 'halo'
        WHEN ${moves("streaming")} >= greatest(${moves("strided")}, ${moves("scattered")}) THEN 'streaming'
        WHEN ${moves("strided")} >= ${moves("scattered")} THEN 'strided' ELSE 'scattered' END`),
  count: number("count(*)"),
  bytes: number("sum(bytes)"),
  inBytes: number("sum(if(inward, bytes, 0))"),
  outBytes: number("sum(if(inward, 0, bytes))"),
  timeNs: number("sum(m.end_ns - m.start_ns)"),
  /** The share of its copies that moved the same part of it as an earlier one, and the median time since that one. */
  reuseShare: number("count(since_ns) / count(*)"),
  reuseNs: number("median(since_ns)").orNull,
};
export type CopyPattern = Result<typeof COPY_PATTERN>;

export function copyPatterns(selection: Selection, query: GpuQuery = {}): Promise<CopyPattern[]> {
  const sides = SIDES.map(
    (side) => `
      SELECT process_id, ${side}_allocation_id AS allocation_id, ${side}_address AS address, ${extentOf(side)} AS extent,
        bytes, start_ns, end_ns, ${side === "target"} AS inward
      FROM ${inScope(selection, "gpu_copies")} WHERE ${side}_address IS NOT NULL`,
  );
  const sql = typed`
    WITH parts AS (
      SELECT c.*, c.address - a.address AS start, a.bytes AS size, space, stack_id
      FROM (${sides.join(" UNION ALL ")}) c JOIN gpu_allocations a USING (process_id, allocation_id)
    ), steps AS (
      SELECT *, start - lag(start) OVER sequence AS step, lag(extent) OVER sequence AS last_extent,
        min(start) OVER sequence AS lowest, start_ns - lag(start_ns) OVER same AS since_ns,
        ${IS_EDGE} AND coalesce(lag(start_ns) OVER same, lead(start_ns) OVER same) IS NOT NULL AS is_halo
      FROM parts WINDOW sequence AS (PARTITION BY process_id, allocation_id, inward ORDER BY start_ns, address),
        same AS (PARTITION BY process_id, allocation_id, address, bytes ORDER BY start_ns)
    ), moves AS (
      SELECT *, ${MOVE} AS move FROM steps
      WINDOW sequence AS (PARTITION BY process_id, allocation_id, inward ORDER BY start_ns, address))
    SELECT ${COPY_PATTERN}
    FROM moves m JOIN selected_processes USING (process_id) LEFT JOIN ${places(query.blame)} USING (stack_id)
    GROUP BY process_id, allocation_id, space, size`;
  return ranked(selection, sql, query, "bytes");
}
