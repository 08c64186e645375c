import { byName, number, numbers, type Result, selectList, stored, text, typed } from "../../profile/typed-sql.ts";
import type { Scope } from "../selection.ts";
import { NUMA_EVENTS, NUMA_FIGURES } from "./metrics.ts";

/** From `timeNs` on, where a thread may run and where its pages go. For `mbind`, the policy is that of the range. */
const BINDING = {
  ...numbers(["processId", "pid", "thread", "timeNs"]),
  change: text<"start" | "affinity" | "policy" | "mbind">(),
  cpus: text(),
  /** Null if the thread may run on several nodes. */
  node: number().orNull,
  ...stored("numa_bindings", "policy", "policyNodes", "bytes"),
};
export type Binding = Result<typeof BINDING>;

/** In order of time. `limit` 0 gives all. */
export function bindings({ database }: Scope, limit = 0): Promise<Binding[]> {
  return database.select(typed`
    SELECT ${BINDING} FROM numa_bindings JOIN selected_processes USING (process_id)
    ORDER BY time_ns, process_id, thread ${limit ? `LIMIT ${limit}` : ""}`);
}

/** Its binding is its last. */
const THREAD = {
  processId: number(),
  pid: number("p.pid"),
  thread: number(),
  name: text("t.name"),
  tid: number("t.tid"),
  startNs: number("t.start_ns"),
  endNs: number("coalesce(t.end_ns, p.end_ns)"),
  samples: number(),
  ...stored("numa_bindings", "cpus", "node", "policy", "policyNodes"),
  /** How often its binding or policy changed, or it called mbind. */
  changeCount: number("changes"),
  ...byName(NUMA_FIGURES),
};
export type NumaThread = Result<typeof THREAD>;

/** In the order in which they began. */
export function numaThreads({ database }: Scope, limit = 0): Promise<NumaThread[]> {
  return database.select(typed`
    WITH figures AS (
      SELECT process_id, thread, ${selectList(NUMA_FIGURES)}
      FROM numa_threads LEFT JOIN ${NUMA_EVENTS} USING (process_id, thread) GROUP BY process_id, thread
    ), last AS (
      SELECT *, count(*) OVER (PARTITION BY process_id, thread) - 1 AS changes FROM numa_bindings
      QUALIFY row_number() OVER (PARTITION BY process_id, thread ORDER BY change = 'mbind', time_ns DESC) = 1
    ), sampled AS (SELECT process_id, thread, sum(samples) AS samples FROM numa_threads GROUP BY ALL)
    SELECT ${THREAD} FROM figures JOIN last USING (process_id, thread) JOIN sampled USING (process_id, thread)
    JOIN threads t USING (process_id, thread) JOIN selected_processes p USING (process_id)
    ORDER BY p.start_ns, process_id, thread ${limit ? `LIMIT ${limit}` : ""}`);
}
