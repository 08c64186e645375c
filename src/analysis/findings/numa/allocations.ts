import type { Space } from "../../../profile/spaces.ts";
import { flag, number, numbers, type Result, text, typed } from "../../../profile/typed-sql.ts";
import { BLAME_OF_EVENT, placeAt } from "../../numa/groups.ts";
import type { Selection } from "../../selection.ts";
import type { Place } from "../../sites.ts";

/** How the pages of one line's blocks were used in one process. Places are still indices of locations. */
const ALLOCATION = {
  /** The line that allocated, or for memory outside any allocation the line that touched it first. */
  place: number(),
  space: text<Space>().orNull,
  ...numbers(["processId", "accesses", "remote", "touchedBytes"]),
  /** The accesses of the whole process. */
  processAccesses: number(),
  /** Of the remote ones: between a pinned thread and a pinned page, to another part of a huge page, and to pages that a policy placed. */
  ...numbers(["lasting", "split", "bound"]),
  /** The line with the most remote accesses. */
  user: number(),
  /** The line that first touched the pages of most remote accesses. */
  toucher: number().orNull,
  /** The thread that first touched the pages of most accesses, its node, and those accesses. */
  thread: number().orNull,
  ...numbers(["node", "ofThread"]),
  /** How many threads work on them, the first touch aside, and how many nodes have a real part in that. */
  ...numbers(["threadCount", "nodeCount"]),
  /** Most accesses went to pages whose first touch was not seen. */
  unseen: flag(),
  processCount: number("count(*) OVER (PARTITION BY key)"),
};

type Places = { place: Place; user: Place; toucher: Place | null };
export type PlacedAllocation = Omit<Result<typeof ALLOCATION>, keyof Places> & Places;

const LEAST_REMOTE_SHARE = 0.2;
const LEAST_SHARE_OF_PROCESS = 0.03;
/** A cache holds less, and then it does not matter where the pages lie. */
const LEAST_BYTES = 1 << 20;

/** Those whose remote accesses matter, each in the process where it has most. The gravest first. */
export async function remotelyUsed(selection: Selection, leastAccesses: number): Promise<PlacedAllocation[]> {
  const rows = await selection.database.select(typed`
    WITH touches AS (
      SELECT e.*, l.location, l.line_id FROM numa_touches e ${BLAME_OF_EVENT} JOIN locations l ON l.location = b.user_location
    ), uses AS (
      SELECT e.process_id, coalesce(a.line_id, -t.line_id) AS key, coalesce(a.location, t.location) AS place, s.space,
        e.thread, e.thread_node, e.node, e.count, e.cross_node, e.split_huge_page, b.user_location AS user,
        e.touch, t.thread AS touch_thread, t.location AS toucher, t.bound, t.bytes, s.bytes AS site_bytes, e.site,
        e.class, e.thread IS DISTINCT FROM t.thread OR u.line_id <> t.line_id AS works
      FROM numa_accesses e SEMI JOIN selected_processes USING (process_id) ${BLAME_OF_EVENT}
      JOIN locations u ON u.location = b.user_location
      LEFT JOIN touches t ON t.process_id = e.process_id AND t.touch = e.touch
      LEFT JOIN selected_sites s ON s.process_id = e.process_id AND s.site = e.site
      LEFT JOIN locations a ON a.location = s.user_location
      WHERE e.node IS NOT NULL AND key IS NOT NULL
    ), weighed AS (
      SELECT *, sum(count) OVER (PARTITION BY process_id, key) AS of_key,
        sum(count) FILTER (works) OVER (PARTITION BY process_id, key, thread_node) AS of_node,
        sum(count) OVER (PARTITION BY process_id, key, touch_thread) AS of_touch_thread,
        sum(count) FILTER (cross_node) OVER (PARTITION BY process_id, key, user) AS of_user,
        sum(count) FILTER (cross_node) OVER (PARTITION BY process_id, key, toucher) AS of_toucher,
        row_number() OVER (PARTITION BY process_id, key, touch) = 1 AS stands_for_touch,
        row_number() OVER (PARTITION BY process_id, key, site) = 1 AS stands_for_site
      FROM uses
    ), totals AS (SELECT process_id, sum(count) AS process_accesses FROM numa_accesses GROUP BY 1
    ), allocations AS (
      SELECT process_id, key, min(place) AS place, any_value(space) AS space, sum(count) AS accesses,
        coalesce(sum(count) FILTER (cross_node), 0) AS remote,
        coalesce(sum(count) FILTER (class LIKE 'remote%'), 0) AS lasting,
        coalesce(sum(count) FILTER (cross_node AND split_huge_page), 0) AS split,
        coalesce(sum(count) FILTER (cross_node AND bound), 0) AS bound,
        arg_max(user, of_user) AS user, arg_max(toucher, of_toucher) AS toucher,
        arg_max(touch_thread, of_touch_thread) AS thread, arg_max(node, of_touch_thread) AS node,
        coalesce(max(of_touch_thread) FILTER (touch_thread IS NOT NULL), 0) AS of_thread,
        count(DISTINCT thread) FILTER (works) AS thread_count,
        count(DISTINCT thread_node) FILTER (of_node >= of_key / 50) AS node_count,
        coalesce(sum(count) FILTER (touch IS NULL), 0) > sum(count) / 2 AS unseen,
        coalesce(least(if(unseen, NULL, sum(bytes) FILTER (stands_for_touch)), sum(site_bytes) FILTER (stands_for_site)), 0)
          AS touched_bytes
      FROM weighed GROUP BY process_id, key)
    SELECT ${ALLOCATION} FROM allocations JOIN totals USING (process_id)
    WHERE remote >= greatest(${leastAccesses}, accesses * ${LEAST_REMOTE_SHARE}, process_accesses * ${LEAST_SHARE_OF_PROCESS})
      AND touched_bytes >= ${LEAST_BYTES}
    QUALIFY row_number() OVER (PARTITION BY key ORDER BY remote DESC, process_id) = 1
    ORDER BY remote DESC, key`);
  return rows.map((row) => ({
    ...row,
    place: placeAt(selection, row.place),
    user: placeAt(selection, row.user),
    toucher: row.toucher === null || row.unseen ? null : placeAt(selection, row.toucher),
  }));
}
