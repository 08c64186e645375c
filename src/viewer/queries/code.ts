/** Functions, lines and files, with their figures. */
import { hasWindow, METRICS, offeredMetrics } from "../metrics.ts";
import type { State } from "../state.ts";
import { type Data, largest, type SourceText } from "./data.ts";
import { matches } from "./flame.ts";
import { type Frame, type Grouping, grouping, stackOf, type Tree } from "./tree.ts";
import { gather, groupValues, total, type Weights, weightsOf } from "./weights.ts";

export type Figures = Record<string, number | null>;

export interface Ranking {
  rows: { place: Frame; figures: Figures }[];
  /** The metrics that each row has. */
  metrics: string[];
  /** How many rows there would be without the limit. */
  count: number;
  /** Of the chosen metric over all sites; null if it is not a sum. */
  total: number | null;
  estimated: boolean;
}

const orNull = (value: number): number | null => (Number.isNaN(value) ? null : value);

function totalOf({ column }: Weights, metric: string): number | null {
  return METRICS[metric]!.combine || METRICS[metric]!.quotient ? null : total(column(metric));
}

export async function ranking(data: Data, state: State): Promise<Ranking> {
  const weights = await weightsOf(data, state);
  const { tree } = weights;
  const usual = hasWindow(state) ? ["liveBytes", "bytes", "count"] : ["atPeakBytes", "bytes", "count", "leakedBytes"];
  const metrics = usual.includes(state.metric) ? usual : [...usual.slice(0, -1), state.metric];
  const groups = grouping(tree, state.by);
  const columns = metrics.map((metric) => groupValues(weights, groups, metric, state.inclusive));
  const order = columns[metrics.indexOf(state.metric)]!.slice();
  // A group is shown at its heaviest place.
  const byPlace = groupValues(weights, placeGrouping(tree), state.metric, state.inclusive);
  const shownAt = new Int32Array(groups.count).fill(-1);
  for (let place = 0; place < byPlace.length; place++) {
    const group = groups.ofPlace[place]!;
    if (shownAt[group] === -1 || (byPlace[place] || 0) > (byPlace[shownAt[group]!] || 0)) shownAt[group] = place;
  }
  const isMatch = matches(state.search);
  let count = 0;
  for (let group = 0; group < order.length; group++) {
    if (order[group]! > 0 && (state.search === "" || isMatch(tree.places[shownAt[group]!]!))) count++;
    else order[group] = 0;
  }
  const rows = largest(order, state.limit).map((group) => ({
    place: tree.places[shownAt[group]!]!,
    figures: Object.fromEntries(metrics.map((metric, index) => [metric, orNull(columns[index]![group]!)])),
  }));
  return { rows, metrics, count, total: totalOf(weights, state.metric), estimated: weights.sites.estimated };
}

function placeGrouping({ places, locations }: Tree): Grouping {
  return { name: "place", ofPlace: Int32Array.from(places.keys()), ofNode: locations, count: places.length };
}

/** Group 0 holds every place for which `groupOf` gives 0. */
function customGrouping({ places, locations }: Tree, name: string, groupOf: (place: Frame) => number): Grouping {
  const ofPlace = Int32Array.from(places, groupOf);
  const count = ofPlace.reduce((most, group) => Math.max(most, group), 1) + 1;
  return { name, ofPlace, ofNode: locations.map((location) => ofPlace[location]!), count };
}

export interface Margin {
  /** `self` is blamed on the line, and `value` passes through it. */
  lines: { line: number; self: number; value: number }[];
  estimated: boolean;
}

/** No real file has more lines than this. */
const LAST_LINE = 1 << 22;

export async function margin(data: Data, state: State): Promise<Margin> {
  const weights = await weightsOf(data, state);
  const lineOf = ({ file, line }: Frame): number =>
    file === state.file && line && line > 0 && line < LAST_LINE ? line : 0;
  const groups = customGrouping(weights.tree, `lines of ${state.file}`, lineOf);
  const [self, inclusive] = [false, true].map((each) => groupValues(weights, groups, state.metric, each));
  const lines = [...inclusive!.entries()]
    .filter(([line, value]) => line > 0 && value > 0)
    .map(([line, value]) => ({ line, value, self: self![line] || 0 }));
  return { lines, estimated: weights.sites.estimated };
}

export function source(data: Data, { file }: State): Promise<SourceText> {
  return data.source(file);
}

export interface Detail {
  place: Frame | undefined;
  /** Whether the figures include what the line calls. They do if nothing is blamed on it. */
  inclusive: boolean;
  figures: Figures;
  /** The most that those stacks held at once in one process. Over several stacks it is an upper bound. */
  ownPeakBytes: number | null;
  stackCount: number;
  /** The heaviest, by `stackMetric`. */
  stacks: { value: number; count: number; frames: Frame[] }[];
  stackMetric: string;
  estimated: boolean;
}

const MOST_STACKS = 20;

/** One line, or one function that has no lines. */
export async function detail(data: Data, state: State): Promise<Detail> {
  const weights = await weightsOf(data, state);
  const { tree, sites, blamed, column } = weights;
  const isChosen = (place: Frame): boolean =>
    state.file ? place.file === state.file && place.line === state.line : place.functionId === state.function;
  const chosen = Uint8Array.from(tree.places, (place) => Number(isChosen(place)));
  const inclusive = state.inclusive || !blamed.some((node) => chosen[tree.locations[node]!]);
  const reaches = new Uint8Array(tree.parents.length);
  for (let node = 1; node < reaches.length; node++) {
    reaches[node] = chosen[tree.locations[node]!]! | (inclusive ? reaches[tree.parents[node]!]! : 0);
  }
  const nodes = inclusive ? sites.nodes.leaf : blamed;
  const members: number[] = [];
  for (let site = 0; site < nodes.length; site++) if (reaches[nodes[site]!]) members.push(site);
  const valuesOf = (metric: string): Float64Array => {
    const values = column(metric);
    return values.length > 0 ? new Float64Array(members.length).map((_, index) => values[members[index]!]!) : values;
  };
  const allInOne = new Int32Array(members.length);
  const figure = (metric: string): number => {
    const { combine, quotient } = METRICS[metric]!;
    if (quotient) return figure(quotient[0]) / (figure(quotient[1]) || Number.NaN);
    return gather(valuesOf(metric), allInOne, undefined, 1, combine)[0]!;
  };
  const figures = Object.fromEntries(offeredMetrics(state, "all").map((metric) => [metric, orNull(figure(metric))]));
  const stackMetric =
    offeredMetrics(state, "sums").includes(state.metric) && figures[state.metric] ? state.metric : "bytes";
  const leaves = Int32Array.from(members, (site) => sites.nodes.leaf[site]!);
  const [byLeaf, counts] = [stackMetric, "count"].map((metric) =>
    gather(valuesOf(metric), leaves, undefined, reaches.length),
  );
  return {
    place: tree.places.find(isChosen),
    inclusive,
    figures,
    ownPeakBytes: hasWindow(state) ? null : ownPeak(weights, members),
    stackCount: byLeaf!.reduce((sum, value) => sum + Number(value > 0), 0),
    stacks: largest(byLeaf!, MOST_STACKS).map((leaf) => ({
      value: byLeaf![leaf]!,
      count: counts![leaf]!,
      frames: stackOf(tree, leaf),
    })),
    stackMetric,
    estimated: sites.estimated,
  };
}

function ownPeak({ sites, column }: Weights, members: number[]): number {
  const peaks = column("ownPeakBytes");
  const gauges = sites.gauges.map(({ peakBytes }) => ({ sum: 0, most: peakBytes }));
  for (const site of members) {
    const gauge = gauges[sites.gauge[site]!]!;
    gauge.sum += peaks[site] ?? 0;
    gauge.most = Math.max(gauge.most, peaks[site] ?? 0);
  }
  return gauges.reduce((highest, { sum, most }) => Math.max(highest, Math.min(sum, most)), 0);
}
