/** Each site's value of a metric, and sums of those. They follow src/analysis/window.ts and sites.ts, as tests check. */

import { bisectRight } from "d3-array";
import { METRICS, type Metric } from "../../analysis/metrics.ts";
import type { Outline } from "../datasets/outline.ts";
import type { History, Sites } from "../datasets/sites.ts";
import { hasWindow, type TimeChoice } from "../metrics.ts";
import type { State } from "../state.ts";
import { type Data, derived } from "./data.ts";
import { type Grouping, lookUp, type Shape, type Tree } from "./tree.ts";

/** In the profile's own time. A moment is the interval from the start up to it. */
export interface Window {
  fromNs: number | null;
  toNs: number;
}

export function windowOf(outline: Outline, state: TimeChoice & Pick<State, "space">): Window | undefined {
  if (!hasWindow(state)) return undefined;
  const { originNs, startNs, endNs, peaks } = outline;
  const { at, from, to, space } = state;
  if (at === "peak")
    return { fromNs: null, toNs: Math.min(peaks.find((peak) => peak.space === space)?.peakNs ?? startNs, endNs) };
  const toNs = Math.min(originNs + (at ?? to ?? endNs), endNs);
  return { fromNs: at !== null || from === null ? null : Math.min(originNs + from, toNs), toNs };
}

export interface Weights {
  tree: Tree;
  sites: Sites;
  /** The node that each site is blamed on. */
  blamed: Int32Array;
  /** Empty for a metric that no site has. */
  column(metric: string): Float64Array;
}

export async function weightsOf(data: Data, state: State): Promise<Weights> {
  const [outline, sites, tree] = await Promise.all([
    data.load("outline"),
    data.load("sites", state.space),
    data.load("tree"),
  ]);
  const window = windowOf(outline, state);
  let { columns } = sites;
  if (window) {
    const history = await data.load("history", state.space);
    const atPeak = state.at === "peak";
    columns = windowColumns(sites, history, window, atPeak);
  }
  return { tree, sites, blamed: sites.nodes[state.blame], column: (metric) => columns[metric] ?? new Float64Array() };
}

/** Each is worked out when it is first read. */
function windowColumns(sites: Sites, history: History, { fromNs, toNs }: Window, atPeak: boolean): Sites["columns"] {
  const { site, timeNs, flows } = history;
  const end = bisectRight(timeNs, toNs);
  const sum = (values: Float64Array, first: number, totals = new Float64Array(sites.gauge.length), sign = 1) => {
    for (let row = first; row < end; row++) totals[site[row]!]! += sign * values[row]!;
    return totals;
  };
  const live = (made: Float64Array, freed: Float64Array, exact?: Float64Array): Float64Array => {
    const totals = sum(freed, 0, sum(made, 0), -1);
    for (let index = 0; index < totals.length; index++) {
      const { endNs, largest } = sites.gauges[sites.gauge[index]!]!;
      // The memory of a process that has ended is gone, freed or not.
      if (exact && largest) totals[index] = exact[index]!;
      else if (endNs < toNs) totals[index] = 0;
    }
    return totals;
  };
  const first = bisectRight(timeNs, fromNs ?? -1);
  const recipes = {
    ...Object.fromEntries(Object.entries(flows).map(([name, values]) => [name, () => sum(values, first)])),
    liveBytes: () => live(flows.bytes, flows.freedBytes, atPeak ? sites.columns.atPeakBytes : undefined),
    liveCount: () => live(flows.count, flows.freedCount),
  };
  const columns = {};
  for (const [name, recipe] of Object.entries(recipes)) {
    Object.defineProperty(columns, name, {
      get: () => derived(history, `${name} ${fromNs} ${toNs} ${atPeak}`, recipe),
    });
  }
  return columns;
}

type Combine = Metric["combine"];

/** NaN stands for no value. */
function combined(combine: Combine, a: number, b: number): number {
  if (combine === undefined) return a + b;
  return Number.isNaN(a) || (combine === "min" ? b < a : b > a) ? b : a;
}

function blank(count: number, combine: Combine): Float64Array {
  return combine ? new Float64Array(count).fill(Number.NaN) : new Float64Array(count);
}

const keysByNodes = new WeakMap<Int32Array, WeakMap<Int32Array, Int32Array>>();

/** Looked up once, since a million reads all over the tree cost more than the sums. */
function keysOf(nodes: Int32Array, keyOf: Int32Array): Int32Array {
  const known = keysByNodes.get(nodes) ?? keysByNodes.set(nodes, new WeakMap()).get(nodes)!;
  return known.get(keyOf) ?? known.set(keyOf, lookUp(nodes, keyOf)).get(keyOf)!;
}

/** Combines the values of sites by their nodes, or by `keyOf` those. */
export function gather(
  values: Float64Array,
  nodes: Int32Array,
  keyOf: Int32Array | undefined,
  count: number,
  combine?: Combine,
): Float64Array {
  const totals = blank(count, combine);
  const keys = keyOf ? keysOf(nodes, keyOf) : nodes;
  if (!combine) for (let site = 0; site < values.length; site++) totals[keys[site]!]! += values[site]!;
  else
    for (let site = 0; site < values.length; site++)
      totals[keys[site]!] = combined(combine, totals[keys[site]!]!, values[site]!);
  return totals;
}

/** Turns each node's own value into that of all beneath it too, in place. */
export function accumulate({ parents }: Shape, values: Float64Array, combine?: Combine): Float64Array {
  for (let node = parents.length - 1; node > 0; node--) {
    const parent = parents[node]!;
    values[parent] = combine ? combined(combine, values[parent]!, values[node]!) : values[parent]! + values[node]!;
  }
  return values;
}

/** A stack counts once for a group, however often it passes through it. */
export function outermostTotals(
  { ends }: Shape,
  totals: Float64Array,
  groupOf: Int32Array,
  count: number,
  combine?: Combine,
): Float64Array {
  const result = blank(count, combine);
  const coveredUntil = new Int32Array(count);
  for (let node = 1; node < ends.length; node++) {
    const group = groupOf[node]!;
    if (node < coveredUntil[group]!) continue;
    coveredUntil[group] = ends[node]!;
    result[group] = combined(combine, result[group]!, totals[node]!);
  }
  return result;
}

export function groupValues(weights: Weights, groups: Grouping, metric: string, inclusive: boolean): Float64Array {
  const { tree, sites, blamed } = weights;
  const { combine, quotient } = METRICS[metric]!;
  if (quotient) {
    const [above, below] = quotient.map((part) => groupValues(weights, groups, part, inclusive));
    return above!.map((value, group) => value / (below![group]! || Number.NaN));
  }
  const values = weights.column(metric);
  if (!inclusive) {
    const gathered = (): Float64Array => gather(values, blamed, tree.locations, tree.places.length, combine);
    const byPlace = derived(values, `places ${combine} ${blamed === sites.nodes.user}`, gathered);
    return gather(byPlace, groups.ofPlace, undefined, groups.count, combine);
  }
  const totals = derived(values, `nodes ${combine}`, () =>
    accumulate(tree, gather(values, sites.nodes.leaf, undefined, tree.parents.length, combine), combine),
  );
  return derived(totals, groups.name, () => outermostTotals(tree, totals, groups.ofNode, groups.count, combine));
}

export function total(values: Float64Array): number {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index]!;
  return sum;
}
