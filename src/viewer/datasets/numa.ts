import { groupNuma } from "../../analysis/numa/groups.ts";
import { methodNotes, numaMethod } from "../../analysis/numa/method.ts";
import { hasNuma, numaSummary } from "../../analysis/numa/summary.ts";
import { bindings } from "../../analysis/numa/threads.ts";
import type { Selection } from "../../analysis/selection.ts";
import { number, numbers, typed } from "../../profile/typed-sql.ts";
import { MOST_ROWS } from "./dataset.ts";

const MOST_LINES = 5000;
const MOST_BINDINGS = 20_000;
const ROWS_OF_THREAD = 8;

/** Each of these is null where NUMA was not traced. */
export async function loadNuma(selection: Selection) {
  const summary = await numaSummary(selection);
  if (!hasNuma(summary)) return null;
  const allocations = await groupNuma(selection, { by: "allocation", limit: MOST_ROWS });
  return { ...summary, notes: methodNotes(summary), allocations };
}

export async function loadNumaLines(selection: Selection) {
  const method = await numaMethod(selection);
  return method && { method, lines: await groupNuma(selection, { by: "line", sort: "accesses", limit: MOST_LINES }) };
}

const NODE_ACCESSES = { ...numbers(["processId", "thread", "node"]), accesses: number("sum(count)") };

export async function loadNumaThreads(selection: Selection) {
  if (!(await numaMethod(selection))) return null;
  const query = { perThread: true, sort: "accesses", limit: ROWS_OF_THREAD } as const;
  return {
    bindings: await bindings(selection, MOST_BINDINGS),
    lines: await groupNuma(selection, { ...query, by: "line" }),
    allocations: await groupNuma(selection, { ...query, by: "allocation" }),
    nodes: await selection.database.select(typed`
      SELECT ${NODE_ACCESSES}
      FROM numa_accesses SEMI JOIN selected_processes USING (process_id) WHERE node IS NOT NULL GROUP BY ALL`),
  };
}
