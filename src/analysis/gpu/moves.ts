import { perSelection } from "../per-selection.ts";
import { HOST_KIND, LARGE_BYTES, LIMITS } from "./links.ts";
import { byCallId, ofProcesses, outsideGaps, places } from "./scope.ts";
import { extentOf } from "./shapes.ts";

/** At the start of each kernel: how many have started, their time in all, and when the last of them ends. */
const KERNEL_CLOCK = `
  CREATE TEMP TABLE gpu_kernel_clock AS
  SELECT process_id, start_ns, count(*) OVER so_far AS kernels, sum(end_ns - start_ns) OVER so_far::BIGINT AS kernel_ns,
    max(end_ns) OVER so_far AS kernels_until_ns
  FROM ${ofProcesses("gpu_kernels")} WINDOW so_far AS (PARTITION BY process_id ORDER BY start_ns)`;

/** Times are negative on a host whose clock is behind that of the job's first. */
const LONG_AGO = -(2 ** 52);

const WORK = `
  SELECT * EXCLUDE ("range", library_call_id, context) FROM ${outsideGaps(ofProcesses("gpu_copies"))}
  UNION ALL BY NAME
  SELECT * EXCLUDE ("range", library_call_id, context, value), 'memset' AS direction FROM ${ofProcesses("gpu_memsets")}`;

/**
 * The most that a call can take to get its copy started, with the first piece that the driver stages of pageable
 * memory. A longer delay is a wait for something unseen: a host function, a hash or another process.
 */
const LONGEST_START_NS = `100000 + if(host_kind = 'pageable', least(bytes, ${LARGE_BYTES}), 0)`;

/** A blocking call also waits for earlier work, which is not the copy's cost. */
const BLOCKING_NS = `call_end_ns - greatest(call_start_ns, start_ns - (${LONGEST_START_NS}),
  least(start_ns, greatest(kernels_until_ns, moves_until_ns)))`;

/** A call that only queues its copy takes what such calls of its stack usually do. The slow ones waited for room. */
const IS_QUEUED = "call_end_ns <= m.start_ns";
const USUAL_CALL_NS = `quantile_disc(call_end_ns - call_start_ns, 0.5) OVER (PARTITION BY process_id, stack_id, is_alone AND ${IS_QUEUED})`;
const QUEUING_NS = "least(call_end_ns - call_start_ns, usual_call_ns)";

/** A node that was changed in its executable graph may be unknown. */
const IS_ALONE = "node_id IS NULL AND batch_index IS NULL AND coalesce(c.name, '') NOT LIKE '%GraphLaunch%'";

/** A batch or a graph shares its call. */
const COST = `greatest(end_ns - start_ns, if(is_alone, if(${IS_QUEUED}, ${QUEUING_NS}, ${BLOCKING_NS}), NULL))`;

/**
 * Every copy and memset that was kept, outside gaps and on any device, with its surroundings:
 *   id        rises in the order in which they ran in their process
 *   kernels   how many kernels had started before it, and `kernel_ns` their time
 *   span      the span of complete events that it was asked for in, if any
 *   lull      the same for two of a process only if it is certain that no kernel ran between them; else null
 *   is_alone  it had a call of its own
 *   cost_ns   the longer of its time on the GPU and its call's own time on the host
 *   is_users  it was made by the user's code, or by code that is not known
 */
const MOVES = `
  CREATE TEMP TABLE gpu_moves AS
  WITH work AS MATERIALIZED (SELECT *, row_number() OVER () AS work_id FROM (${WORK})),
  -- Only these few columns go through the four sorts.
  called AS (
    SELECT work_id, process_id, w.start_ns, w.end_ns, w.stack_id, c.thread, c.start_ns AS call_start_ns,
      c.end_ns AS call_end_ns, ${IS_ALONE} AS is_alone, row_number() OVER in_order AS id,
      lag(w.end_ns) OVER in_order AS moves_until_ns
    FROM work w LEFT JOIN ${byCallId("gpu_calls")} c USING (process_id, call_id)
    WINDOW in_order AS (PARTITION BY process_id ORDER BY w.start_ns, call_id, batch_index)
  ), placed AS (
    SELECT c.*, coalesce(k.kernels, 0) AS kernels, coalesce(k.kernel_ns, 0) AS kernel_ns,
      coalesce(k.kernels_until_ns, ${LONG_AGO}) AS kernels_until_ns,
      if(coalesce(c.call_start_ns, c.end_ns) <= s.end_ns, s.start_ns, NULL) AS span
    FROM called c ASOF LEFT JOIN gpu_kernel_clock k USING (process_id, start_ns)
    ASOF LEFT JOIN gpu_spans s ON s.process_id = c.process_id AND coalesce(c.call_start_ns, c.start_ns) >= s.start_ns
  )
  SELECT id, process_id, device, stream, m.start_ns, m.end_ns, call_id, thread, call_end_ns, direction, bytes, is_async,
    is_alone, node_id, source_kind, target_kind, source_address, target_address, source_allocation_id,
    target_allocation_id, width_bytes, height, depth, content_hash, ${HOST_KIND} AS host_kind,
    ${extentOf("source")} AS source_extent, ${extentOf("target")} AS target_extent,
    greatest(source_extent, target_extent) > bytes AS has_gaps, kernels, kernel_ns, kernels_until_ns, m.span,
    if(sees_all AND m.span IS NOT NULL AND kernels_until_ns <= m.end_ns, hash(m.span, kernels), NULL) AS lull,
    ${COST} AS cost_ns, stack_id, line_id, coalesce(through_library, false) AS through_library, coalesce(is_users, true) AS is_users
  FROM (SELECT *, ${USUAL_CALL_NS} AS usual_call_ns FROM placed m) m
  JOIN (SELECT * EXCLUDE (process_id, start_ns, end_ns, stack_id) FROM work) USING (work_id)
  LEFT JOIN (
    SELECT process_id, bool_and(all_kernels AND lost_count = 0) AS sees_all FROM gpu_recordings GROUP BY 1
  ) USING (process_id)
  LEFT JOIN ${places()} USING (stack_id)`;

const rateOf = (condition: string): string => {
  const filter = `FILTER (bytes >= ${LARGE_BYTES} AND NOT has_gaps AND ${condition})`;
  return `sum(bytes) ${filter} / nullif(sum(end_ns - start_ns) ${filter}, 0)`;
};

/**
 * What large contiguous copies reached in this run, in bytes a nanosecond: `pageable_rate` with pageable memory, and
 * `best_rate` without. Where there was none of the latter, `best_rate` is the limit, and `rate_source` not `run`.
 */
const RATES = `
  CREATE TEMP TABLE gpu_rates AS
  SELECT process_id, device, direction, pageable_rate, coalesce(direct_rate, limit_rate / 1e9) AS best_rate,
    if(direct_rate IS NULL, limit_source, 'run') AS rate_source
  FROM (
    SELECT process_id, device, direction, ${rateOf("host_kind = 'pageable'")} AS pageable_rate,
      ${rateOf("(host_kind = 'pinned' OR direction IN ('d2d', 'p2p'))")} AS direct_rate
    FROM gpu_moves GROUP BY ALL)
  LEFT JOIN ${LIMITS} USING (process_id, device, direction)`;

/** Fills the tables `gpu_kernel_clock`, `gpu_moves` and `gpu_rates`. */
export const loadMoves = perSelection(async ({ database }) => {
  await database.run([KERNEL_CLOCK, MOVES, RATES].join(";"));
});
