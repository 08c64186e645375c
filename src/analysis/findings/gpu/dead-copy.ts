import { number, text } from "../../../profile/typed-sql.ts";
import { SAME_BYTES } from "../../gpu/touches.ts";
import { lineNote } from "../../place.ts";
import { formatCount, formatDuration } from "../../units.ts";
import { BY_LINE, COPY_CULPRIT, copiesOf, gpuRule, IS_WASTE, SUMS } from "./culprits.ts";

const DEAD_LINE = {
  ...COPY_CULPRIT,
  /** What overwrote most of them, and on which line. */
  eraser: text(),
  eraserFile: text().orNull,
  eraserLine: number().orNull,
  /** The line's other copies, which may be needed. */
  others: number(),
};

/** Where the same bytes came again, it is the second copy that can go, and `redundant-copy` says so. */
const LINES = `
  WITH dead AS (
    SELECT m.*, if(n.direction = 'memset', 'a memset', 'another copy') AS eraser, n.line_id AS eraser_line_id
    FROM gpu_overwrites o JOIN gpu_moves m USING (process_id, id)
    JOIN gpu_moves n ON n.process_id = o.process_id AND n.id = o.eraser_id
    WHERE m.is_users AND m.direction <> 'memset'
      AND NOT coalesce(${SAME_BYTES} AND m.target_address = n.target_address, false))
  SELECT d.*, e.*, o.copies - count AS others, ns AS saving
  FROM (SELECT ${BY_LINE}, ${SUMS}, mode((eraser, eraser_line_id)) AS commonest FROM dead GROUP BY ALL) d
  JOIN (SELECT process_id, line_id, count(*) AS copies FROM gpu_moves WHERE direction <> 'memset' GROUP BY ALL) o
    ON o.process_id = d.process_id AND o.line_id IS NOT DISTINCT FROM d.line_id,
  LATERAL (
    SELECT commonest[1] AS eraser, min(file) AS eraserFile, min(line) AS eraserLine
    FROM locations l WHERE l.line_id = commonest[2]) e`;

export const deadCopy = gpuRule("dead-copy", DEAD_LINE, LINES, IS_WASTE, (line) => {
  const { eraser, eraserFile, eraserLine, ns, count, others } = line;
  const remedy =
    others === 0
      ? "drop this copy"
      : `keep the line, which made ${formatCount(others)} more, and skip only the copies that are overwritten`;
  return {
    evidence: `${copiesOf(line)} took ${formatDuration(ns)}, and ${count === 1 ? "was" : "each was"} overwritten by ${eraser}${lineNote(eraserFile, eraserLine)} before any kernel ran or any copy read it.`,
    advice: `Check that the later write is meant to go there. If it is, ${remedy}, unless another process or a network card reads the buffer in between: the profile does not see those.`,
  };
});
