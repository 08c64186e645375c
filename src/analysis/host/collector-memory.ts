import { number, typed } from "../../profile/typed-sql.ts";
import { areSeveral } from "../processes.ts";
import type { Scope } from "../selection.ts";
import { formatBytes } from "../units.ts";

const HELD = {
  last: number("collector_bytes").orNull,
  most: number(`(SELECT max(r.collector_bytes) FROM resident r
        WHERE r.host = p.host AND r.pid = p.pid AND r.time_ns BETWEEN p.start_ns AND p.end_ns)`).orNull,
  all: number("(SELECT max(s.collector_bytes) FROM system s WHERE s.host = p.host AND s.time_ns >= p.start_ns)").orNull,
};

/** A sentence on Tidemark's own memory, which counts against the same limits as the program's. Empty for an import. */
export async function collectorMemory({ database, processes }: Scope, processId: number): Promise<string> {
  const [held] = await database.select(
    typed`SELECT ${HELD} FROM selected_processes p WHERE process_id = $processId AND ending <> 'imported'`,
    { processId },
  );
  if (!held) return "";
  const own = held.last ?? held.most;
  if (own === null) return "How much Tidemark itself held was not recorded.";
  const ifMore = (bytes: number | null, when: string): string =>
    bytes !== null && bytes > own * 1.1 ? `, and up to ${formatBytes(bytes)} ${when}` : "";
  // The collector gives its memory up when the program's address space runs out.
  const more = areSeveral(processes) ? ifMore(held.all, "in all together") : ifMore(held.most, "earlier");
  return `Tidemark itself held ${formatBytes(own)} in this process${more}.`;
}
