import { areSeveral } from "../processes.ts";
import type { Scope } from "../selection.ts";
import { formatBytes } from "../units.ts";

/** A sentence on Tidemark's own memory, which counts against the same limits as the program's. Empty for an import. */
export async function collectorMemory({ database, processes }: Scope, processId: number): Promise<string> {
  const [held] = await database.rows<{ own: number | null; all: number | null }>(
    `SELECT greatest(p.collector_bytes, (SELECT max(r.collector_bytes) FROM resident r
         WHERE r.host = p.host AND r.pid = p.pid AND r.time_ns BETWEEN p.start_ns AND p.end_ns)) AS own,
       (SELECT max(s.collector_bytes) FROM system s WHERE s.host = p.host AND s.time_ns >= p.start_ns) AS all
     FROM selected_processes p WHERE process_id = $processId AND ending <> 'imported'`,
    { processId },
  );
  if (!held) return "";
  const { own, all } = held;
  if (own === null) return "How much Tidemark itself held was not recorded.";
  const others = areSeveral(processes) && all !== null && all > own ? `, and ${formatBytes(all)} in all together` : "";
  return `Tidemark itself held up to ${formatBytes(own)} in this process${others}.`;
}
