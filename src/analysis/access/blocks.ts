import type { Space } from "../../profile/spaces.ts";
import { type GpuQuery, inScope, PLACE, places, ranked } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { isInLibrary } from "./libraries.ts";

/** How the blocks of one line were used. A pool's blocks stand in for its segments. */
export interface BlockUse extends Place {
  space: Space;
  count: number;
  bytes: number;
  touchedBytes: number;
  untouchedBytes: number;
  touchedShare: number;
  useCount: number;
  firstUseNs: number | null;
  lastUseNs: number | null;
  /** The commonest reason why its blocks may have had uses that were not seen, or `library`. */
  doubt: string | null;
}

export async function blockUses(selection: Selection, query: GpuQuery = {}): Promise<BlockUse[]> {
  const [stacks] = await selection.database.numbers(
    `SELECT DISTINCT stack_id::DOUBLE FROM ${inScope(selection, "access_blocks")}`,
  );
  const ofLibraries = [-1, ...stacks!.filter((id) => isInLibrary(selection, id))];
  const sql = `
    SELECT space, ${PLACE}, count(*) AS count, sum(bytes) AS bytes, sum(touched_bytes) AS "touchedBytes",
      sum(bytes - touched_bytes) AS "untouchedBytes", sum(touched_bytes) / sum(bytes) AS "touchedShare",
      sum(use_count) AS "useCount", min(first_use_ns) AS "firstUseNs", max(last_use_ns) AS "lastUseNs",
      if(bool_and(stack_id IN (${ofLibraries})), 'library', mode(doubt ORDER BY doubt)) AS doubt
    FROM ${inScope(selection, "access_blocks")} LEFT JOIN ${places(query.blame)} USING (stack_id)
    WHERE doubt IS DISTINCT FROM 'segment' GROUP BY space, line_id`;
  return ranked(selection, sql, query, "bytes");
}
