import type { Scope } from "../selection.ts";

export interface BinaryRow {
  module: string;
  globalBytes: number;
  constantBytes: number;
  /** For one thread. */
  tlsBytes: number;
  threads: number;
  /** Writable data, constants, and the thread-local block once for each thread. */
  bytes: number;
}

export interface VariableRow {
  name: string;
  kind: "global" | "constant" | "tls";
  file: string | null;
  line: number | null;
  module: string;
  size: number;
  /** 1, or for a thread-local variable the most threads that ran at once. */
  copies: number;
  bytes: number;
}

/** Each loaded module, with the most threads of any one process that loaded it. */
const LOADED = `(
  SELECT module_id, path, greatest(max(peak_threads), 1) AS threads
  FROM process_modules JOIN selected_processes USING (process_id) JOIN modules USING (module_id) GROUP BY ALL)`;

/** Largest first. */
export function binaries({ database }: Scope): Promise<BinaryRow[]> {
  const size = (kind: string): string => `coalesce(sum(bytes) FILTER (kind = '${kind}'), 0)`;
  return database.rows(`
    SELECT path AS module, ${size("global")} AS "globalBytes", ${size("constant")} AS "constantBytes",
      ${size("tls")} AS "tlsBytes", threads, sum(bytes * if(kind = 'tls', threads, 1)) AS bytes
    FROM module_data JOIN ${LOADED} USING (module_id) GROUP BY module_id, path, threads ORDER BY 6 DESC, path`);
}

/** Largest first. */
export function variables({ database }: Scope, minBytes = 0, limit = 0): Promise<VariableRow[]> {
  return database.rows(
    `FROM (
       SELECT name, kind, file, line, path AS module, v.bytes AS size, if(kind = 'tls', threads, 1) AS copies,
         v.bytes * copies AS bytes
       FROM variables v JOIN ${LOADED} USING (module_id))
     WHERE bytes >= $minBytes ORDER BY bytes DESC, name, module ${limit ? `LIMIT ${limit}` : ""}`,
    { minBytes },
  );
}
