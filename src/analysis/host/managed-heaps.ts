import { basename } from "node:path/posix";
import { sum } from "d3-array";
import { number, text, typed } from "../../profile/typed-sql.ts";
import type { Scope } from "../selection.ts";
import type { Warning } from "../warnings.ts";

/** Runtimes that carve their objects out of large mappings, by the file that holds them. */
const RUNTIMES: Record<string, { pattern: RegExp; tool: string }> = {
  Java: { pattern: /^libjvm\.so$/, tool: "jcmd PID GC.class_histogram" },
  JavaScript: { pattern: /^(?:node|nodejs|libnode\.so[\d.]*)$/, tool: "node --heap-prof" },
};

export async function managedHeapWarnings({ database }: Scope): Promise<Warning[]> {
  const modules = await database.select(typed`
    SELECT ${{ path: text(), processCount: number("count(DISTINCT process_id)") }}
    FROM modules JOIN process_modules USING (module_id)
    SEMI JOIN (FROM selected_peaks WHERE space = 'mmap') USING (process_id) GROUP BY path`);
  return Object.entries(RUNTIMES).flatMap(([language, { pattern, tool }]): Warning[] => {
    const users = modules.filter(({ path }) => pattern.test(basename(path)));
    const processCount = sum(users, (module) => module.processCount);
    const message = `${language} objects and frames are not seen: their heap shows as the runtime's mappings in mmap, and \`${tool}\` sees inside it`;
    return processCount > 0 ? [{ code: "managed-heap", message, processCount }] : [];
  });
}
