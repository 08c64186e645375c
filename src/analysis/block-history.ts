/** A GPU's blocks are logged one by one. While none is missing, they tell any moment exactly, which steps cannot. */
import { LOGGED_SPACES, type Space } from "../profile/spaces.ts";
import { flag } from "../profile/typed-sql.ts";
import { type Scope, selected } from "./selection.ts";

/** Each is two rows of history, which the viewer holds in memory. */
const MOST_BLOCKS = 250_000;

/** Rows like those of `site_history` and `thread_history`: one for each allocation, and one for each free. */
export const BLOCK_HISTORY = `(
  SELECT process_id, site, space, device, thread, time_ns, made AS count, made * b.bytes AS bytes,
    1 - made AS freed_count, (1 - made) * b.bytes AS freed_bytes
  FROM (SELECT *, start_ns AS time_ns, 1 AS made FROM blocks UNION ALL SELECT *, end_ns, 0 FROM blocks WHERE end_ns NOTNULL) b
  JOIN sites USING (process_id, site))`;

/** Whether the blocks of a space add up to its sites. */
export async function hasAllBlocks({ database }: Scope, space: Space): Promise<boolean> {
  if (!LOGGED_SPACES.includes(space)) return false;
  const sums = (table: string): string =>
    `(SELECT [sum(count), sum(bytes), sum(freed_count), sum(freed_bytes)] FROM ${selected(table)} WHERE space = $space)`;
  const isAll = flag(`coalesce(own = logged AND own[1] <= ${MOST_BLOCKS}, false)`);
  return database.value(isAll, `FROM (SELECT ${sums("sites")} AS own, ${sums(BLOCK_HISTORY)} AS logged)`, { space });
}
