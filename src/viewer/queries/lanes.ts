import { bisectRight } from "d3-array";
import type { EventKind, Events, Lane } from "../datasets/events.ts";
import type { State } from "../state.ts";
import { type Data, derived } from "./data.ts";
import { bandsOf, type Span, zoomOf } from "./over-time.ts";
import { type Frame, grouping, nodeOfStack, stackOf } from "./tree.ts";

/** One event, or a run of events that are too small to tell apart. `event` and `label` are those of its first. */
export type Mark = [startNs: number, endNs: number, label: number, event: number, count: number, busyShare: number];

export interface Lanes {
  lanes: (Pick<Lane, "processId" | "group" | "name"> & { marks: Mark[] })[];
  labels: Record<number, Events["labels"][number]>;
  /** How many there are without the limit. */
  laneCount: number;
}

/** For each event, the latest end and the total time of the events of its lane up to it. */
function runningTotals(events: Events): Record<"reach" | "busy", Float64Array> {
  return derived(events, "totals", () => {
    const { startNs, endNs } = events;
    const reach = new Float64Array(startNs.length);
    const busy = new Float64Array(startNs.length);
    for (const { first, end } of events.lanes) {
      for (let event = first, latest = -Infinity, sum = 0; event < end; event++) {
        latest = Math.max(latest, endNs[event]!);
        sum += endNs[event]! - startNs[event]!;
        reach[event] = latest;
        busy[event] = sum;
      }
    }
    return { reach, busy };
  });
}

/** Its work grows with the pixels, not with the events. */
function marksOf(events: Events, lane: Lane, { fromNs, toNs }: Span, grainNs: number): Mark[] {
  const { startNs, endNs, label } = events;
  const { reach, busy } = runningTotals(events);
  const marks: Mark[] = [];
  const end = bisectRight(startNs, toNs, lane.first, lane.end);
  for (let event = bisectRight(reach, fromNs - 1, lane.first, lane.end); event < end; ) {
    const start = startNs[event]!;
    const isWide = (index: number): boolean => endNs[index]! - startNs[index]! >= grainNs;
    const grainEnd = start < fromNs ? fromNs - 1 : start + grainNs;
    let last = isWide(event) ? event : bisectRight(startNs, grainEnd, event, end) - 1;
    if (last > event && isWide(last)) last--;
    const timeNs = busy[last]! - busy[event]! + endNs[event]! - start;
    const finish = last === event ? endNs[event]! : Math.max(endNs[last]!, endNs[event]!);
    const share = last === event ? 1 : Math.min(timeNs / Math.max(finish - start, 1), 1);
    if (finish >= fromNs)
      marks.push([start, finish, label[event]!, event, last - event + 1, Math.round(share * 100) / 100]);
    event = last + 1;
  }
  return marks;
}

const GRAIN_PIXELS = 2;

export async function lanes(data: Data, state: State): Promise<Lanes> {
  const span = zoomOf(await data.load("outline"), state);
  const events = await data.load("events");
  const grainNs = (GRAIN_PIXELS * (span.toNs - span.fromNs)) / state.width;
  const shown = events.lanes.slice(0, state.limit).map(({ first: _, end: __, ...names }, index) => ({
    ...names,
    marks: marksOf(events, events.lanes[index]!, span, grainNs),
  }));
  const used = new Set(shown.flatMap(({ marks }) => marks.map((mark) => mark[2])));
  const labels = Object.fromEntries([...used].map((label) => [label, events.labels[label]!]));
  return { lanes: shown, labels, laneCount: events.lanes.length };
}

export interface BlockLane {
  /** `band` is that of its line in the stacked chart. */
  blocks: { block: number; row: number; startNs: number; endNs: number; bytes: number; band: number; place: Frame }[];
  /** How many were live in the span. The largest that fit are shown. */
  count: number;
  /** It does not change with the zoom. */
  rowCount: number;
}

const BLOCK_ROWS = 4;
const MOST_BLOCKS = 600;

export async function blockLane(data: Data, state: State): Promise<BlockLane> {
  const { fromNs, toNs } = zoomOf(await data.load("outline"), state);
  const [{ startNs, goneNs, bytes, site }, sites, tree] = await Promise.all([
    data.load("blocks", state.space),
    data.load("sites", state.space),
    data.load("tree"),
  ]);
  const { bandOf, places } = await bandsOf(data, state);
  const { ofNode } = grouping(tree, "line");
  const pixelOf = (ns: number): number => Math.max(Math.round(((ns - fromNs) / (toNs - fromNs)) * state.width), 0);
  const taken = Array.from({ length: BLOCK_ROWS }, () => new Uint8Array(state.width + 2));
  const lane: BlockLane = { blocks: [], count: 0, rowCount: Math.min(bytes.length, BLOCK_ROWS) };
  for (let block = 0; block < bytes.length; block++) {
    if (startNs[block]! > toNs || goneNs[block]! < fromNs) continue;
    if (++lane.count > 20 * MOST_BLOCKS || lane.blocks.length >= MOST_BLOCKS) continue;
    const left = pixelOf(startNs[block]!);
    const right = Math.max(pixelOf(goneNs[block]!), left + 2);
    const row = taken.findIndex((pixels) => !pixels.subarray(left, right).includes(1));
    if (row < 0) continue;
    taken[row]!.fill(1, left, right);
    const node = sites.nodes[state.blame][site[block]!]!;
    const band = bandOf[ofNode[node]!]!;
    const times = { startNs: startNs[block]!, endNs: goneNs[block]! };
    lane.blocks.push({
      block,
      row,
      ...times,
      bytes: bytes[block]!,
      band: band < places.length ? band : -1,
      place: tree.places[tree.locations[node]!]!,
    });
  }
  return lane;
}

export interface Picked {
  kind: EventKind | "block";
  name: string;
  startNs: number;
  /** Null for a block that was never freed. */
  endNs: number | null;
  bytes: number;
  address?: number;
  /** Empty where none was recorded. */
  stack: Frame[];
}

/** The event or block that was clicked. */
export async function picked(data: Data, { event, block, space }: State): Promise<Picked | null> {
  const tree = await data.load("tree");
  if (event !== null) {
    const { labels, label, startNs, endNs, bytes, stackId } = await data.load("events");
    if (event >= label.length) return null;
    const stack = Number.isNaN(stackId[event]) ? [] : stackOf(tree, nodeOfStack(tree, stackId[event]!));
    return { ...labels[label[event]!]!, startNs: startNs[event]!, endNs: endNs[event]!, bytes: bytes[event]!, stack };
  }
  const { site, startNs, endNs, bytes, address } = await data.load("blocks", space);
  if (block === null || block >= site.length) return null;
  return {
    kind: "block",
    name: `${space} block`,
    startNs: startNs[block]!,
    endNs: Number.isNaN(endNs[block]) ? null : endNs[block]!,
    bytes: bytes[block]!,
    address: address[block]!,
    stack: stackOf(tree, (await data.load("sites", space)).nodes.leaf[site[block]!]!),
  };
}
