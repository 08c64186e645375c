import { numbers } from "../../../profile/typed-sql.ts";
import { SMALL_BYTES } from "../../gpu/links.ts";
import { formatDuration, formatShare } from "../../units.ts";
import { BY_LINE, COPY_CULPRIT, copiesOf, gpuRule, isMaterial } from "./culprits.ts";

const UNALIGNED_LINE = { ...COPY_CULPRIT, ...numbers(["alignment", "saving"]) };

/** What cudaMalloc promises. */
const ALIGNED_BYTES = 256;
const ALIKE = "process_id, device, direction, source_kind, target_kind";

/**
 * What alignment costs differs from GPU to GPU, so only this run's own aligned copies can tell. Those of the same size
 * or the next smaller are compared, since larger ones are faster anyway. The driver restages pageable memory.
 */
const LINES = `
  WITH copies AS (
    SELECT *, source_address | target_address | ${ALIGNED_BYTES} AS bits, bits & -bits AS alignment,
      round(log2(greatest(bytes, 1))) AS size_class
    FROM gpu_moves
    WHERE bytes >= ${SMALL_BYTES} AND NOT has_gaps AND host_kind IS DISTINCT FROM 'pageable' AND is_alone
  ), aligned AS (
    SELECT ${ALIKE}, size_class, median((end_ns - start_ns) / bytes) AS ns_per_byte
    FROM copies WHERE alignment = ${ALIGNED_BYTES} GROUP BY ALL HAVING count(*) >= 3)
  SELECT ${BY_LINE}, count(*) AS count, sum(bytes) AS bytes, sum(end_ns - start_ns) AS ns, mode(alignment) AS alignment,
    count(*) * median(end_ns - start_ns - bytes * ns_per_byte) AS saving
  FROM (FROM copies WHERE is_users AND alignment < ${ALIGNED_BYTES}) ASOF JOIN aligned USING (${ALIKE}, size_class)
  GROUP BY ALL`;

const MATTERS = `count >= 3 AND saving >= ns / 5 AND ${isMaterial("saving")}`;

export const unalignedCopy = gpuRule("unaligned-copy", UNALIGNED_LINE, LINES, MATTERS, (line) => {
  const { ns, saving, alignment } = line;
  return {
    evidence: `${copiesOf(line)} at addresses aligned to only ${alignment} B took ${formatDuration(ns)}: ${formatShare(saving / (ns - saving))} longer than aligned ones did in this run.`,
    advice: `Start the source and the target at multiples of ${ALIGNED_BYTES} bytes, by padding what lies before them.`,
  };
});
