import { perSelection } from "../per-selection.ts";
import { loadMoves } from "./moves.ts";
import { SIDES } from "./shapes.ts";

const ON_DEVICE = SIDES.map(
  (side) => `
    SELECT process_id, 2 * id + ${Number(side === "target")} AS touch, id, ${side === "target"} AS writes,
      ${side}_allocation_id AS allocation_id, ${side}_address AS address, ${side}_extent AS extent
    FROM gpu_moves WHERE ${side}_kind IN ('device', 'device-variable') AND ${side}_address IS NOT NULL`,
);

const earlier = (window: string): string => `(${window} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)`;

/** The last touch before in the same region or of the whole block; or, for one of the whole block, the last at all. */
function latest(condition: string): string {
  const among = (window: string, more = "true"): string =>
    `max(if(${condition} AND ${more}, touch, NULL)) OVER ${earlier(window)}`;
  return `if(is_whole, ${among("in_block")}, greatest(${among("in_block", "is_whole")}, ${among("in_region")}))`;
}

/**
 * Each reading and writing of device memory by a row of `gpu_moves`, with the nearest ones that may share bytes with
 * it: `previous` and `previous_write`. Comparing all pairs would take too long, so parts of a block that ever
 * overlap count as one region. A copy whose addresses were lost may touch anything: two touches have none between them
 * if they agree in `blind`. Variables, and virtual memory, where a copy may span blocks, count as one block.
 */
const TOUCHES = `
  CREATE TEMP TABLE gpu_touches AS
  WITH touches AS MATERIALIZED (
    SELECT t.*, coalesce(a.allocation_id, -1) AS block, coalesce(extent >= a.bytes, false) AS is_whole
    FROM (${ON_DEVICE.join(" UNION ALL ")}) t
    LEFT JOIN (FROM gpu_allocations WHERE kind <> 'virtual') a USING (process_id, allocation_id)
  ), parts AS (
    SELECT *, coalesce(max(until) OVER ${earlier("by_address")} <= address, true) AS is_apart
    FROM (SELECT process_id, block, address, max(address + extent) AS until FROM touches WHERE NOT is_whole GROUP BY ALL)
    WINDOW by_address AS (PARTITION BY process_id, block ORDER BY address)
  ), regions AS (
    SELECT process_id, block, address, false AS is_whole,
      sum(is_apart::INTEGER) OVER (PARTITION BY process_id, block ORDER BY address)::BIGINT AS region
    FROM parts
  ), blind AS (
    SELECT process_id, id, id AS blind FROM gpu_moves
    WHERE ${SIDES.map((side) => `${side}_address IS NULL AND coalesce(${side}_kind, '') <> 'array'`).join(" AND ")}
  ), linked AS (
    SELECT process_id, touch, id, writes, block, address, extent, ${latest("true")} AS previous,
      ${latest("writes")} AS previous_write
    FROM touches LEFT JOIN regions USING (process_id, block, address, is_whole)
    WINDOW in_block AS (PARTITION BY process_id, block ORDER BY touch),
      in_region AS (PARTITION BY process_id, block, region ORDER BY touch)
  )
  SELECT l.*, coalesce(b.blind, 0) AS blind FROM linked l ASOF LEFT JOIN blind b USING (process_id, id)`;

export const loadTouches = perSelection(async (selection) => {
  await loadMoves(selection);
  await selection.database.run(TOUCHES);
});

/**
 * Joins each move `m` to its touch `t`, and to that touch's neighbour `u` of the move `n`, where nothing that the
 * profile missed can lie between them. Kernels can.
 */
export function withNeighbour(neighbour: "previous" | "previous_write"): string {
  return `gpu_moves m JOIN gpu_touches t ON t.process_id = m.process_id AND t.id = m.id
    JOIN gpu_touches u ON u.process_id = t.process_id AND u.touch = t.${neighbour} AND u.blind = t.blind
    JOIN gpu_moves n ON n.process_id = u.process_id AND n.id = u.id AND n.span = m.span`;
}

/** An SQL condition: `m` and `n` moved the same bytes, by their hashes. Without hashes it never holds. */
export const SAME_BYTES = `m.content_hash = n.content_hash AND m.bytes = n.bytes
  AND m.width_bytes IS NOT DISTINCT FROM n.width_bytes`;
export const SAME_PLACE = "t.address = u.address AND t.extent = u.extent";
