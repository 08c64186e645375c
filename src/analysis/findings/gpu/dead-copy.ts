import { loadTouches, withNeighbour } from "../../gpu/touches.ts";
import { formatDuration } from "../../units.ts";
import type { Rule } from "../finding.ts";
import { BY_LINE, type CopyCulprit, copiesOf, culprits, findingOf, IS_WASTE, SUMS } from "./culprits.ts";

interface Dead extends CopyCulprit {
  /** What overwrote most of them, and on which line. */
  eraser: string;
  eraserFile: string | null;
  eraserLine: number | null;
}

/** The next thing to touch its bytes writes them all, after it has ended and before any kernel has run. */
const LINES = `
  WITH dead AS (
    SELECT m.*, if(n.direction = 'memset', 'a memset', 'another copy') AS eraser, n.line_id AS eraser_id
    FROM ${withNeighbour("next")}
    WHERE m.is_users AND m.direction <> 'memset' AND t.writes AND u.writes AND n.lull = m.lull AND n.start_ns >= m.end_ns
      AND u.address <= t.address AND u.address + u.extent >= t.address + t.extent
      AND (u.extent = n.bytes OR u.extent = t.extent AND n.bytes = m.bytes AND n.width_bytes = m.width_bytes
        AND coalesce(n.depth, 1) = 1 AND coalesce(m.depth, 1) = 1))
  SELECT *, ns AS saving
  FROM (SELECT ${BY_LINE}, ${SUMS}, mode((eraser, eraser_id)) AS commonest FROM dead GROUP BY ALL),
  LATERAL (
    SELECT commonest[1] AS eraser, min(file) AS eraserFile, min(line) AS eraserLine
    FROM locations l WHERE l.line_id = commonest[2])`;

export const deadCopy: Rule = async (selection) => {
  await loadTouches(selection);
  const lines = await culprits<Dead>(selection, LINES, IS_WASTE);
  return lines.map((line) => {
    const { eraser, eraserFile, eraserLine, ns, count } = line;
    const where = eraserFile && eraserLine ? ` (${eraserFile.split("/").at(-1)}:${eraserLine})` : "";
    return findingOf("dead-copy", line, {
      evidence: `${copiesOf(line)} took ${formatDuration(ns)}, and ${count === 1 ? "was" : "each was"} overwritten by ${eraser}${where} before any kernel ran or any copy read it.`,
      advice:
        "Check that the later write is meant to go there. If it is, drop this copy, unless another process or a network card reads the buffer in between: the profile does not see those.",
    });
  });
};
