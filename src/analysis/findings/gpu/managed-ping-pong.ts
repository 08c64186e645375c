import { flag, number } from "../../../profile/typed-sql.ts";
import { IS_MIGRATION } from "../../gpu/managed.ts";
import { ofProcesses, places } from "../../gpu/scope.ts";
import { formatBytes, formatCount, formatDuration } from "../../units.ts";
import { CULPRIT, gpuRule, isMaterial } from "./culprits.ts";

const PING_PONG_LINE = {
  ...CULPRIT,
  ns: number(),
  /** The bytes that ever left a GPU, each counted once, and how often they did on average. */
  footprint: number(),
  trips: number(),
  betweenGpus: flag().orNull,
};

/** The length of the union of some rows' intervals, for each block. */
function covered(rows: string, from: string, to: string): string {
  return `
    SELECT process_id, allocation_id, sum(greatest(till - greatest(since, reached), 0)) AS length
    FROM (
      SELECT process_id, allocation_id, ${from} AS since, ${to} AS till, max(${to}) OVER (
        PARTITION BY process_id, allocation_id ORDER BY ${from} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
      FROM ${rows})
    GROUP BY ALL`;
}

/**
 * What the program prefetched it meant to move, and evictions come from a full GPU, not from sharing. The time is that
 * in which a fault or a migration was under way; the host's fault has no length of its own, and lasts until the
 * migration that follows it. The first trip there and back is taken as needed.
 */
const LINES = `
  WITH events AS (
    SELECT * REPLACE (if(kind = 'cpu-fault' AND lead(kind) OVER w = 'd2h' AND lead(start_ns) OVER w < start_ns + 1e6,
      lead(start_ns) OVER w, end_ns) AS end_ns)
    FROM ${ofProcesses("gpu_managed_events")} WHERE allocation_id IS NOT NULL
      AND (kind LIKE '%fault' OR kind ${IS_MIGRATION} AND coalesce(cause, '') NOT IN ('user', 'eviction'))
    WINDOW w AS (PARTITION BY process_id, allocation_id ORDER BY start_ns)
  ), blocks AS (
    SELECT process_id, allocation_id, min(device) AS device, sum(bytes) AS bytes,
      coalesce(sum(bytes) FILTER (kind IN ('d2h', 'd2d')), 0) AS left_bytes,
      coalesce(sum(bytes) FILTER (kind IN ('h2d', 'd2d')), 0) AS came_bytes,
      coalesce(sum(bytes) FILTER (kind = 'd2d'), 0) AS peer_bytes
    FROM events GROUP BY ALL
  ), bouncing AS (
    SELECT b.*, f.length AS footprint, t.length AS ns, least(left_bytes, came_bytes) AS bounced_bytes,
      t.length * 2 * (bounced_bytes - footprint) / (left_bytes + came_bytes) AS saving
    FROM blocks b
    JOIN (${covered("events WHERE kind IN ('d2h', 'd2d')", "address", "address + bytes")}) f USING (process_id, allocation_id)
    JOIN (${covered("events", "start_ns", "end_ns")}) t USING (process_id, allocation_id)
    WHERE bounced_bytes >= 1.75 * footprint)
  SELECT process_id, min(b.device) AS device, line_id, count(*) AS count, sum(b.bytes) AS bytes, sum(ns) AS ns,
    sum(saving) AS saving, sum(footprint) AS footprint, sum(bounced_bytes) / sum(footprint) AS trips,
    sum(peer_bytes) > sum(left_bytes) / 2 AS betweenGpus
  FROM bouncing b JOIN gpu_allocations USING (process_id, allocation_id) LEFT JOIN ${places()} USING (stack_id)
  WHERE coalesce(is_users, true) GROUP BY ALL`;

export const managedPingPong = gpuRule("managed-ping-pong", PING_PONG_LINE, LINES, isMaterial("ns"), (line) => {
  const { footprint, trips, bytes, ns, betweenGpus } = line;
  return {
    space: "managed",
    evidence: `${formatBytes(footprint)} of the managed memory from this line went back and forth between ${betweenGpus ? "GPUs" : "the host and the GPU"} ${formatCount(trips)} times: ${formatBytes(bytes)} migrated, in ${formatDuration(ns)} of faults and migrations.`,
    advice: betweenGpus
      ? "Give each GPU pages of its own, or fix their home with cudaMemAdvise (SetPreferredLocation and SetAccessedBy)."
      : "Do the host's part of the loop in a kernel, so that the pages stay on the GPU; the saving is for that. If both sides must touch them, move them ahead with cudaMemPrefetchAsync, and keep what only the host uses in another block.",
  };
});
