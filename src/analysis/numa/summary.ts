import { nested, number, type Result, text, typed } from "../../profile/typed-sql.ts";
import type { Scope } from "../selection.ts";
import { type NumaMethod, numaMethod } from "./method.ts";
import { NUMA_EVENTS, NUMA_FIGURES, type NumaFigures } from "./metrics.ts";
import { type NumaThread, numaThreads } from "./threads.ts";

export interface NumaOverview extends NumaMethod, NumaFigures {
  nodes: NumaNode[];
  /** The accesses from each of `nodes` to each. */
  matrix: number[][];
  /** The accesses at each distance. */
  distances: { distance: number; accesses: number }[];
  threadCount: number;
  /** The first 1,024. */
  threads: NumaThread[];
}

/** `numa` in `report --json`. */
export type NumaSummary = NumaOverview | { remoteShare: null };

const MOST_THREADS = 1024;
const PAGE_BYTES = 4096;

export function hasNuma(summary: NumaSummary): summary is NumaOverview {
  return "nodes" in summary;
}

const TOTALS = {
  ...NUMA_FIGURES,
  threadCount: number("(SELECT count(*) FROM numa_threads SEMI JOIN selected_processes USING (process_id))"),
};

export async function numaSummary(scope: Scope): Promise<NumaSummary> {
  const method = await numaMethod(scope);
  if (!method) return { remoteShare: null };
  const { database } = scope;
  const totals = await database.selectOne(typed`SELECT ${TOTALS} FROM ${NUMA_EVENTS}`);
  const nodes = await nodesOf(scope);
  const distances = await database.select(typed`
    SELECT ${{ distance: number(), accesses: number("sum(count)") }}
    FROM numa_accesses a SEMI JOIN selected_processes USING (process_id)
    JOIN numa_distances d ON d.process_id = a.process_id AND from_node = thread_node AND to_node = node
    GROUP BY 1 ORDER BY 1`);
  const matrix = await accessMatrix(scope, nodes);
  return { ...totals, ...method, nodes, matrix, distances, threads: await numaThreads(scope, MOST_THREADS) };
}

async function accessMatrix({ database }: Scope, nodes: NumaNode[]): Promise<number[][]> {
  const cells = await database.select(typed`
    SELECT ${{ pair: text("thread_node || ' ' || node"), accesses: number("sum(count)") }}
    FROM numa_accesses SEMI JOIN selected_processes USING (process_id)
    WHERE node IS NOT NULL GROUP BY 1`);
  const counts = new Map(cells.map(({ pair, accesses }) => [pair, accesses]));
  return nodes.map((from) => nodes.map((to) => counts.get(`${from.node} ${to.node}`) ?? 0));
}

const NODE = {
  node: number(),
  /** As the kernel lists them, such as "0-3,8". Empty for memory without CPUs. */
  cpus: text("any_value(cpus)"),
  memoryBytes: number("max(memory_bytes)").orNull,
  /** The program's resident pages here at its fullest: an estimate. Over several processes, a host's sum. */
  peakBytes: number("sum(peak_bytes)"),
  /** To each of `nodes`, in their order. */
  distances: nested<number[]>("any_value(distances)"),
};
export type NumaNode = Result<typeof NODE> & { peakPages: number };

/** Those of the host whose processes held most. A process that called exec counts once, with its fullest image. */
async function nodesOf({ database }: Scope): Promise<NumaNode[]> {
  const rows = await database.select(typed`
    WITH images AS (
      SELECT process_id, host, sum(peak_bytes) AS bytes FROM numa_nodes JOIN selected_processes USING (process_id)
      GROUP BY process_id, host, pid QUALIFY row_number() OVER (PARTITION BY host, pid ORDER BY bytes DESC) = 1
    ), fullest AS (
      FROM images WHERE host = (SELECT host FROM images GROUP BY host ORDER BY sum(bytes) DESC, host LIMIT 1)
    ), distances AS (
      SELECT from_node AS node, list(distance ORDER BY to_node) AS distances FROM numa_distances
      WHERE process_id = (SELECT min(process_id) FROM fullest) GROUP BY 1)
    SELECT ${NODE}
    FROM numa_nodes SEMI JOIN fullest USING (process_id) JOIN distances USING (node) GROUP BY node ORDER BY node`);
  return rows.map((row) => ({ ...row, peakPages: Math.round(row.peakBytes / PAGE_BYTES) }));
}
