import type { Scope } from "../selection.ts";
import { NUMA_EVENTS, NUMA_FIGURES, type NumaFigures } from "./metrics.ts";

/** From `timeNs` on, where a thread may run and where its pages go. For `mbind`, the policy is that of the range. */
export interface Binding {
  processId: number;
  pid: number;
  thread: number;
  timeNs: number;
  change: "start" | "affinity" | "policy" | "mbind";
  cpus: string;
  /** Null if the thread may run on several nodes. */
  node: number | null;
  policy: string;
  policyNodes: string;
  bytes: number | null;
}

/** Its binding is its last. */
export interface NumaThread
  extends NumaFigures,
    Pick<Binding, "processId" | "pid" | "thread" | "cpus" | "node" | "policy" | "policyNodes"> {
  name: string;
  tid: number;
  startNs: number;
  endNs: number;
  samples: number;
  /** How often its binding or policy changed, or it called mbind. */
  changeCount: number;
}

/** In order of time. `limit` 0 gives all. */
export function bindings({ database }: Scope, limit = 0): Promise<Binding[]> {
  return database.rows(`
    SELECT process_id AS "processId", pid, thread, time_ns AS "timeNs", change, cpus, node, policy,
      policy_nodes AS "policyNodes", bytes
    FROM numa_bindings JOIN selected_processes USING (process_id)
    ORDER BY time_ns, process_id, thread ${limit ? `LIMIT ${limit}` : ""}`);
}

/** In the order in which they began. */
export function numaThreads({ database }: Scope, limit = 0): Promise<NumaThread[]> {
  return database.rows(`
    WITH figures AS (
      SELECT process_id, thread, ${NUMA_FIGURES}
      FROM numa_threads LEFT JOIN ${NUMA_EVENTS} USING (process_id, thread) GROUP BY process_id, thread
    ), last AS (
      SELECT *, count(*) OVER (PARTITION BY process_id, thread) - 1 AS changes FROM numa_bindings
      QUALIFY row_number() OVER (PARTITION BY process_id, thread ORDER BY change = 'mbind', time_ns DESC) = 1
    ), sampled AS (SELECT process_id, thread, sum(samples) AS samples FROM numa_threads GROUP BY ALL)
    SELECT process_id AS "processId", p.pid, thread, t.name, t.tid, t.start_ns AS "startNs",
      coalesce(t.end_ns, p.end_ns) AS "endNs", samples, cpus, node, policy, policy_nodes AS "policyNodes",
      changes AS "changeCount", figures.* EXCLUDE (process_id, thread)
    FROM figures JOIN last USING (process_id, thread) JOIN sampled USING (process_id, thread)
    JOIN threads t USING (process_id, thread) JOIN selected_processes p USING (process_id)
    ORDER BY p.start_ns, process_id, thread ${limit ? `LIMIT ${limit}` : ""}`);
}
