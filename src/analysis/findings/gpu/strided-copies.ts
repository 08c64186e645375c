import { number, numbers } from "../../../profile/typed-sql.ts";
import { SMALL_BYTES } from "../../gpu/links.ts";
import { formatBytes, formatDuration, formatRate } from "../../units.ts";
import { BY_LINE, COPY_CULPRIT, copiesOf, gpuRule, isPython, isTelling, SUMS } from "./culprits.ts";

const PITCHED_LINE = { ...COPY_CULPRIT, ...numbers(["width", "rate"]) };
const ROW_BY_ROW_LINE = { ...COPY_CULPRIT, stride: number() };

/** Copies with gaps between their rows, against contiguous ones with the same kind of host memory. */
const PITCHED = `
  SELECT l.*, if(is_pageable, pageable_rate, best_rate) AS rate, gpu_ns - bytes / rate AS saving
  FROM (
    SELECT ${BY_LINE}, host_kind IS NOT DISTINCT FROM 'pageable' AS is_pageable, ${SUMS},
      sum(end_ns - start_ns) AS gpu_ns, median(width_bytes) AS width
    FROM gpu_moves WHERE is_users AND has_gaps AND direction <> 'memset' GROUP BY ALL) l
  JOIN gpu_rates USING (process_id, device, direction)`;

/** A copy that is over in a few microseconds is slow for its latency, whatever its shape. */
const IS_SLOW = `saving >= gpu_ns / 2 AND gpu_ns / count >= 20e3 AND ${isTelling("saving")}`;

/** Copies that go on from the two before them by the same steps on both sides, which one 2D copy could make. */
const ROW_BY_ROW = `
  WITH steps AS (
    SELECT *, source_address - lag(source_address) OVER w AS source_step,
      target_address - lag(target_address) OVER w AS target_step
    FROM gpu_moves
    WHERE is_users AND is_alone AND NOT has_gaps AND bytes < ${SMALL_BYTES} AND lull IS NOT NULL AND direction <> 'h2h'
    WINDOW w AS (PARTITION BY process_id, line_id, direction, bytes, lull ORDER BY id)
  ), regular AS (
    FROM steps WINDOW w AS (PARTITION BY process_id, line_id, direction, bytes, lull ORDER BY id)
    QUALIFY source_step = lag(source_step) OVER w AND target_step = lag(target_step) OVER w
      AND least(source_step, target_step) >= bytes AND greatest(source_step, target_step) > bytes)
  SELECT l.*, ns - coalesce(bytes / best_rate, gpu_ns) AS saving
  FROM (
    SELECT ${BY_LINE}, ${SUMS}, sum(end_ns - start_ns) AS gpu_ns, mode(greatest(source_step, target_step)) AS stride,
      count(DISTINCT lull) AS bursts
    FROM regular GROUP BY ALL) l
  JOIN gpu_rates USING (process_id, device, direction)`;

/** A library's blocks of one size lie at even steps by chance. */
const IS_A_LOOP = `count >= 32 AND NOT throughLibrary AND ${isTelling("saving")}`;

export const pitchedCopies = gpuRule("strided-copies", PITCHED_LINE, PITCHED, IS_SLOW, (line) => {
  const { width, bytes, ns, rate } = line;
  return {
    evidence: `${copiesOf(line)} in rows of ${formatBytes(width)} with gaps between them took ${formatDuration(ns)}, at ${formatRate((bytes / ns) * 1e9)}. Contiguous ones can reach ${formatRate(rate * 1e9)}.`,
    advice: isPython(line)
      ? "Make the slice contiguous before it moves, or store the array so that it is. The saving leaves out the packing."
      : "Pack the rows into a contiguous buffer (on the GPU, with a kernel) and copy that, or store them side by side. The saving leaves out the packing.",
  };
});

export const rowByRowCopies = gpuRule("strided-copies", ROW_BY_ROW_LINE, ROW_BY_ROW, IS_A_LOOP, (line) => ({
  evidence: `${copiesOf(line)} followed each other ${formatBytes(line.stride)} apart, with no kernel in between, and took ${formatDuration(line.ns)}.`,
  advice: "If all the rows are ready at once, move them with one cudaMemcpy2D, or pack them and copy the pack.",
}));
