import type { Space } from "../../profile/spaces.ts";
import { number, type Result, sums, text, typed } from "../../profile/typed-sql.ts";
import { type GpuQuery, inScope, places, ranked } from "../gpu/scope.ts";
import { PLACE } from "../place.ts";
import type { Selection } from "../selection.ts";
import { isInLibrary } from "./libraries.ts";

/** How the blocks of one line were used. A pool's blocks stand in for its segments. */
const BLOCK_USE = {
  space: text<Space>(),
  ...PLACE,
  count: number("count(*)"),
  ...sums("bytes", "touchedBytes"),
  untouchedBytes: number("sum(bytes - touched_bytes)"),
  touchedShare: number("sum(touched_bytes) / sum(bytes)"),
  useCount: number("sum(use_count)"),
  firstUseNs: number("min(first_use_ns)").orNull,
  lastUseNs: number("max(last_use_ns)").orNull,
  /** The commonest reason why its blocks may have had uses that were not seen, or `library`. */
  doubt: text(`if(bool_and(in_library), 'library', mode(doubt ORDER BY doubt))`).orNull,
};
export type BlockUse = Result<typeof BLOCK_USE>;

export async function blockUses(selection: Selection, query: GpuQuery = {}): Promise<BlockUse[]> {
  const [stacks] = await selection.database.numbers(
    `SELECT DISTINCT stack_id::DOUBLE FROM ${inScope(selection, "access_blocks")}`,
  );
  const ofLibraries = [-1, ...stacks!.filter((id) => isInLibrary(selection, id))];
  const sql = typed`
    SELECT ${BLOCK_USE}
    FROM (SELECT *, stack_id IN (${ofLibraries}) AS in_library FROM ${inScope(selection, "access_blocks")})
    LEFT JOIN ${places(query.blame)} USING (stack_id)
    WHERE doubt IS DISTINCT FROM 'segment' GROUP BY space, line_id`;
  return ranked(selection, sql, query, "bytes");
}
