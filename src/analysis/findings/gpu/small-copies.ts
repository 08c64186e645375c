import { flag, number, type Result } from "../../../profile/typed-sql.ts";
import { SMALL_BYTES } from "../../gpu/links.ts";
import { formatCount, formatDuration } from "../../units.ts";
import type { Words } from "./advice.ts";
import { BY_LINE, COPY_CULPRIT, copiesOf, gpuRule, isMaterial, isTelling, SEES_KERNELS, SUMS } from "./culprits.ts";

const SMALL_LINE = {
  ...COPY_CULPRIT,
  /** Runs of its copies with no kernel in between. A copy on its own is one. */
  bursts: number(),
  inBursts: flag(),
};
type Small = Result<typeof SMALL_LINE>;

/** One copy is left of each burst, or of all where there are no bursts, and the bytes still have to move. */
const LINES = `
  SELECT *, count - bursts >= greatest(100, count / 2) AS inBursts,
    ns * (1 - if(inBursts, bursts, 1) / count) - coalesce(bytes / best_rate, gpu_ns) AS saving
  FROM (
    SELECT ${BY_LINE}, ${SUMS}, sum(end_ns - start_ns) AS gpu_ns,
      count(DISTINCT lull) + count(*) - count(lull) AS bursts
    FROM gpu_moves WHERE is_users AND is_alone AND bytes > 0 AND bytes < ${SMALL_BYTES} AND direction NOT IN ('memset', 'h2h')
    GROUP BY ALL)
  JOIN gpu_rates USING (process_id, device, direction)`;

/**
 * A library that loads a model makes one burst, which its caller cannot merge. A value sent or fetched in each step is
 * usual too, until it rivals the step. A library's few bursts are its set-up and tear-down, which a longer run does not repeat.
 */
const MATTERS = `if(inBursts, ${isTelling("saving")}
    AND (NOT throughLibrary OR ((bursts >= 3 OR count >= 1000) AND (bursts >= 20 OR saving >= active_ns / 100))),
  count >= 200 AND ${SEES_KERNELS} AND ${isMaterial("saving", 0.25)})`;

export const smallCopies = gpuRule("small-copies", SMALL_LINE, LINES, MATTERS, (line, words) => {
  const { bursts, inBursts, count, ns } = line;
  const runs = bursts === 1 ? "one run" : `${formatCount(bursts)} runs`;
  return {
    evidence: `${copiesOf(line)} took ${formatDuration(ns)}, ${formatDuration(ns / count)} each${inBursts ? `, in ${runs} with no kernel in between` : ""}.`,
    advice: adviceFor(line, words),
  };
});

function adviceFor(line: Small, { gather }: Words): string {
  if (!line.inBursts) {
    return line.direction === "d2h"
      ? "Unless the host needs each result before the next kernel, collect the results on the GPU and download them together."
      : "Unless each value depends on the kernel before it, copy them all ahead of the loop, or pass them as kernel arguments.";
  }
  return gather;
}
