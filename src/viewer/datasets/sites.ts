import type { Selection } from "../../analysis/selection.ts";
import type { Space } from "../../profile/spaces.ts";
import { sqlText } from "../../profile/sql.ts";
import { METRICS } from "../metrics.ts";
import { nodeOfStack, type Tree, UNKNOWN_NODE } from "../queries/tree.ts";
import { doubles } from "./dataset.ts";
import { treeOf } from "./tree.ts";

/** The rows of `selected_sites` in one space, as arrays. */
export interface Sites {
  /** Nodes of the tree: each site's innermost, and those that are blamed. */
  nodes: Record<"leaf" | "user" | "caller", Int32Array>;
  /** An index into `gauges`. */
  gauge: Int32Array;
  /** One for each process and device. `largest` marks the one that gives the space its peak. */
  gauges: { endNs: number; peakBytes: number; largest: boolean }[];
  /** By metric. One that is nowhere above zero is left out. */
  columns: Record<string, Float64Array>;
  estimated: boolean;
}

/** What each site did in each step, in order of time. */
export interface History {
  site: Int32Array;
  timeNs: Float64Array;
  flows: Record<"count" | "bytes" | "freedCount" | "freedBytes", Float64Array>;
}

/** A scan keeps the order of its table, so this needs no sorting. */
const numbered = (space: Space): string =>
  `(SELECT *, row_number() OVER () - 1 AS position FROM selected_sites WHERE space = ${sqlText(space)})`;

export async function loadSites(selection: Selection, space: Space): Promise<Sites> {
  const { database } = selection;
  const metrics = Object.entries(METRICS).filter(([, { column }]) => column);
  const [found] = await database.rows<Record<string, boolean | null>>(
    `SELECT bool_or(estimated) AS estimated, ${metrics.map(([name, { column, combine }]) => `bool_or(${column} ${combine ? ">=" : ">"} 0) AS "${name}"`)}
     FROM ${numbered(space)}`,
  );
  const present = metrics.filter(([name]) => found![name]);
  const expressions = present.map(([, { column, combine }]) => (combine ? column! : `coalesce(${column}, 0)`));
  const [stackIds, users, callers, processIds, devices, ...columns] = await database.numbers(
    `SELECT ${doubles(["stack_id", "user_location", "caller_location", "process_id", "coalesce(device, -1)", ...expressions])}
     FROM ${numbered(space)}`,
  );
  const gauges = await database.rows<Sites["gauges"][number] & { process_id: number; device: number | null }>(
    `SELECT process_id, device, end_ns AS "endNs", peak_bytes AS "peakBytes", largest
     FROM selected_peaks JOIN selected_processes USING (process_id) WHERE space = $space ORDER BY process_id, device`,
    { space },
  );
  const byProcess = new Map<number, Map<number, number>>();
  for (const [index, { process_id, device }] of gauges.entries()) {
    byProcess.set(process_id, (byProcess.get(process_id) ?? new Map()).set(device ?? -1, index));
  }
  const tree = treeOf(selection);
  const blank = new Int32Array(stackIds!.length);
  const leaf = blank.map((_, site) => nodeOfStack(tree, stackIds![site]!));
  const blamed = (locations: Float64Array): Int32Array =>
    leaf.map((node, site) => climbTo(tree, node, locations[site]!));
  return {
    nodes: { leaf, user: blamed(users!), caller: blamed(callers!) },
    gauge: blank.map((_, site) => byProcess.get(processIds![site]!)!.get(devices![site]!)!),
    gauges: gauges.map(({ endNs, peakBytes, largest }) => ({ endNs, peakBytes, largest })),
    columns: Object.fromEntries(present.map(([name], index) => [name, columns[index]!])),
    estimated: found!.estimated ?? false,
  };
}

function climbTo({ parents, locations }: Tree, leaf: number, location: number): number {
  let node = leaf;
  while (node > 0 && locations[node] !== location) node = parents[node]!;
  return node || UNKNOWN_NODE;
}

export async function loadHistory({ database }: Selection, space: Space): Promise<History> {
  const [site, timeNs, count, bytes, freedCount, freedBytes] = await database.numbers(`
    SELECT ${doubles(["position", "least(h.time_ns, p.end_ns)", "h.count", "h.bytes", "h.freed_count", "h.freed_bytes"])}
    FROM site_history h JOIN ${numbered(space)} s USING (process_id, site) JOIN selected_processes p USING (process_id)
    ORDER BY 2`);
  const flows = { count: count!, bytes: bytes!, freedCount: freedCount!, freedBytes: freedBytes! };
  return { site: new Int32Array(site!), timeNs: timeNs!, flows };
}

/** The blocks that were logged one by one, largest first. */
export interface Blocks {
  startNs: Float64Array;
  /** NaN for one that was never freed. */
  endNs: Float64Array;
  /** When it was gone, with its process if not before. */
  goneNs: Float64Array;
  bytes: Float64Array;
  address: Float64Array;
  site: Int32Array;
}

export async function loadBlocks({ database }: Selection, space: Space): Promise<Blocks> {
  const [startNs, endNs, goneNs, bytes, address, site] = await database.numbers(`
    SELECT ${doubles(["b.start_ns", "b.end_ns", "coalesce(b.end_ns, p.end_ns)", "b.bytes", "address", "position"])}
    FROM blocks b JOIN ${numbered(space)} s USING (process_id, site) JOIN selected_processes p USING (process_id)
    ORDER BY 4 DESC, 1, 5, 6`);
  return {
    startNs: startNs!,
    endNs: endNs!,
    goneNs: goneNs!,
    bytes: bytes!,
    address: address!,
    site: new Int32Array(site!),
  };
}
