import { bisectRight, sum } from "d3-array";
import { SPACE, type Space } from "../../profile/spaces.ts";
import type { Outline, Series } from "../datasets/outline.ts";
import type { Blocks, History, Sites } from "../datasets/sites.ts";
import type { State } from "../state.ts";
import { type Data, derived, largest } from "./data.ts";
import { type Frame, grouping, lookUp, type Tree } from "./tree.ts";
import { gather, total, windowOf } from "./weights.ts";

/** Each value holds from its time until the next. */
export type Points = [timeNs: number, value: number][];

export interface Span {
  fromNs: number;
  toNs: number;
}

export function zoomOf(
  { originNs, startNs, endNs }: Outline,
  { zoomFrom, zoomTo }: Pick<State, "zoomFrom" | "zoomTo">,
): Span {
  if (zoomFrom === null || zoomTo === null || zoomFrom >= zoomTo) return { fromNs: startNs, toNs: endNs };
  return { fromNs: originNs + zoomFrom, toNs: originNs + zoomTo };
}

/** The steps to draw: where several share a pixel, the highest and the last. */
function visibleSteps({ timeNs, values }: Series, { fromNs, toNs }: Span, width: number): number[] {
  const pixelOf = (step: number): number => Math.floor(((timeNs[step]! - fromNs) / (toNs - fromNs)) * width);
  const end = bisectRight(timeNs, toNs);
  const steps: number[] = [];
  for (let step = Math.max(bisectRight(timeNs, fromNs) - 1, 0); step < end; step++) {
    let highest = step;
    for (const pixel = pixelOf(step); step + 1 < end && pixelOf(step + 1) === pixel; ) {
      if (values[++step]! > values[highest]!) highest = step;
    }
    steps.push(highest);
    if (highest !== step) steps.push(step);
  }
  return steps;
}

export function visiblePoints(series: Series | undefined, span: Span, width: number): Points {
  return series ? visibleSteps(series, span, width).map((step) => [series.timeNs[step]!, series.values[step]!]) : [];
}

/** The highest total of each recorded step, which misses no spike. */
export async function levels(data: Data, state: State): Promise<Points> {
  const span = zoomOf(await data.load("outline"), state);
  return visiblePoints((await data.load("levels"))[state.space as Space], span, state.width);
}

export async function resident(data: Data, state: State): Promise<Record<"resident" | "virtual", Points>> {
  const span = zoomOf(await data.load("outline"), state);
  const series = await data.load("resident");
  return {
    resident: visiblePoints(series.resident, span, state.width),
    virtual: visiblePoints(series.virtual, span, state.width),
  };
}

/** As many as can be told apart by colour. */
const MOST_BANDS = 7;
const MOST_EXACT_BLOCKS = 250_000;

interface Bands extends Series {
  /** Every block was logged, as on a GPU, so the steps are the allocations and frees themselves. */
  isExact: boolean;
  places: Frame[];
  /** For each of those, the time for which it held memory, weighted by how much of its most. */
  steadiness: number[];
  /** The band of each line. The last band holds all that have none of their own. */
  bandOf: Int32Array;
  live: number[][];
  /** Running totals, for rates. */
  count: number[];
  bytes: number[];
  /** When each line held most, and how much. */
  mostNs: Float64Array;
  most: Float64Array;
}

export async function bandsOf(data: Data, { space, blame }: Pick<State, "space" | "blame">): Promise<Bands> {
  const [{ peaks }, sites, history, blocks, tree] = await Promise.all([
    data.load("outline"),
    data.load("sites", space),
    data.load("history", space),
    data.load("blocks", space),
    data.load("tree"),
  ]);
  return derived(sites, `bands ${blame}`, () => {
    if (peaks.find((peak) => peak.space === space)?.isExact)
      return { ...stack(tree, sites, history, sites.nodes[blame]), isExact: true };
    const blockCount = blocks.site.length;
    // A program with only large blocks has them all logged too. A mapping can be released in parts, which its row does not tell.
    const isExact =
      !SPACE[space as Space].freedInParts &&
      blockCount > 0 &&
      blockCount <= MOST_EXACT_BLOCKS &&
      blockCount === total(sites.columns.count ?? new Float64Array());
    return { ...stack(tree, sites, isExact ? historyOf(blocks) : history, sites.nodes[blame]), isExact };
  });
}

function historyOf({ site, startNs, endNs, bytes }: Blocks): History {
  const made = [...site.keys()].map((block) => ({ block, ns: startNs[block]!, isFree: false }));
  const freed = [...site.keys()]
    .map((block) => ({ block, ns: endNs[block]!, isFree: true }))
    .filter(({ ns }) => !Number.isNaN(ns));
  const rows = [...freed, ...made].sort((a, b) => a.ns - b.ns);
  const flow = (ofFrees: boolean, values?: Float64Array): Float64Array =>
    Float64Array.from(rows, ({ block, isFree }) => (isFree === ofFrees ? (values?.[block] ?? 1) : 0));
  return {
    site: Int32Array.from(rows, ({ block }) => site[block]!),
    timeNs: Float64Array.from(rows, ({ ns }) => ns),
    flows: { count: flow(false), bytes: flow(false, bytes), freedCount: flow(true), freedBytes: flow(true, bytes) },
  };
}

function stack(tree: Tree, sites: Sites, { site, timeNs, flows }: History, blamed: Int32Array): Omit<Bands, "isExact"> {
  const { ofNode, ofPlace, count: lineCount } = grouping(tree, "line");
  const lineOf = lookUp(blamed, ofNode);
  const [held, most, mostNs] = [0, 0, 0].map(() => new Float64Array(lineCount)) as [
    Float64Array,
    Float64Array,
    Float64Array,
  ];
  for (let row = 0; row < site.length; row++) {
    const line = lineOf[site[row]!]!;
    held[line]! += flows.bytes[row]! - flows.freedBytes[row]!;
    if (held[line]! <= most[line]!) continue;
    most[line] = held[line]!;
    mostNs[line] = timeNs[row]!;
  }
  const atPeak = gather(sites.columns.atPeakBytes ?? new Float64Array(), lineOf, undefined, lineCount);
  const highest = most.reduce((a, b) => Math.max(a, b), 0);
  const lines = largest(
    most.map((bytes, line) => (bytes > highest / 500 ? bytes + atPeak[line]! : 0)),
    MOST_BANDS,
  );
  const bandOf = new Int32Array(lineCount).fill(lines.length);
  for (const [band, line] of lines.entries()) bandOf[line] = band;

  const width = lines.length + 1;
  const now = new Float64Array(width);
  const byGauge = new Float64Array(sites.gauges.length * width);
  const endings = [...sites.gauges.entries()].sort(([, a], [, b]) => b.endNs - a.endNs);
  const result = { times: [] as number[], live: [] as number[][], count: [] as number[], bytes: [] as number[] };
  let [count, bytes] = [0, 0];
  const note = (ns: number): void => {
    result.times.push(ns);
    result.live.push([...now]);
    result.count.push(count);
    result.bytes.push(bytes);
  };
  const endProcessesBefore = (ns: number): void => {
    while (endings.length > 0 && endings.at(-1)![1].endNs < ns) {
      const [gauge, { endNs }] = endings.pop()!;
      for (let band = 0; band < width; band++) now[band]! -= byGauge[gauge * width + band]!;
      note(endNs + 1);
    }
  };
  for (let row = 0; row < site.length; ) {
    const ns = timeNs[row]!;
    endProcessesBefore(ns);
    for (; timeNs[row] === ns; row++) {
      const band = bandOf[lineOf[site[row]!]!]!;
      const change = flows.bytes[row]! - flows.freedBytes[row]!;
      now[band]! += change;
      byGauge[sites.gauge[site[row]!]! * width + band]! += change;
      count += flows.count[row]!;
      bytes += flows.bytes[row]!;
    }
    note(ns);
  }
  endProcessesBefore(Infinity);
  const { times, ...columns } = result;
  return {
    ...columns,
    timeNs: Float64Array.from(times),
    values: Float64Array.from(result.live, (bands) => sum(bands)),
    steadiness: lines.map((line, band) =>
      times
        .slice(1)
        .reduce((sum, ns, step) => sum + (result.live[step]![band]! / most[line]!) * (ns - times[step]!), 0),
    ),
    places: lines.map((line) => tree.places[ofPlace.indexOf(line)]!),
    bandOf,
    most,
    mostNs,
  };
}

export interface Stacked {
  /** The lines that have a band. One more band holds the rest. */
  places: Frame[];
  isExact: boolean;
  /** The bands from the bottom up. The steadiest come first, so that the others do not jolt them. */
  order: number[];
  steps: [timeNs: number, ...bands: number[]][];
  estimated: boolean;
}

/** A pixel may hide the steps that the legend reads: each band's highest, and that of the chosen time. */
function withStepsOfLegend({ live, timeNs }: Bands, drawn: number[], chosenNs: number | undefined): number[] {
  const [first, last] = [drawn[0], drawn.at(-1)!];
  if (first === undefined) return drawn;
  const highest = live[first]!.map((_, band) => {
    let best = first;
    for (let step = first; step <= last; step++) if (live[step]![band]! > live[best]![band]!) best = step;
    return best;
  });
  const chosen = chosenNs === undefined ? first : bisectRight(timeNs, chosenNs) - 1;
  return [...new Set([...drawn, ...highest, Math.min(Math.max(chosen, first), last)])].sort((a, b) => a - b);
}

/** What the largest lines held at the end of each step of the history. */
export async function stacked(data: Data, state: State): Promise<Stacked> {
  const bands = await bandsOf(data, state);
  const outline = await data.load("outline");
  const drawn = visibleSteps(bands, zoomOf(outline, state), state.width);
  const steps = withStepsOfLegend(bands, drawn, windowOf(outline, state)?.toNs);
  const places = bands.places.slice(0, state.limit);
  const withRest = (step: number): number[] => {
    const own = bands.live[step]!.slice(0, places.length);
    return [...own, own.reduce((rest, bytes) => rest - bytes, bands.values[step]!)];
  };
  return {
    places,
    isExact: bands.isExact,
    order: [...[...places.keys()].sort((a, b) => bands.steadiness[b]! - bands.steadiness[a]!), places.length],
    steps: steps.map((step) => [bands.timeNs[step]!, ...withRest(step)]),
    estimated: (await data.load("sites", state.space)).estimated,
  };
}

const RATE_PIXELS = 4;

/** Per second, in bins of whole steps of the history. */
export async function rates(data: Data, state: State): Promise<{ count: Points; bytes: Points; estimated: boolean }> {
  const outline = await data.load("outline");
  const bands = await bandsOf(data, state);
  const { fromNs, toNs } = zoomOf(outline, state);
  const resolutionNs = bands.isExact ? 1 : outline.resolutionNs;
  const binNs = resolutionNs * Math.ceil((RATE_PIXELS * (toNs - fromNs)) / state.width / resolutionNs);
  const anchorNs = bands.timeNs[0] ?? 0;
  // Half a step of slack keeps a step whose end was rounded in its own bin.
  const upTo = (totals: number[], ns: number): number =>
    totals[bisectRight(bands.timeNs, ns + resolutionNs / 2) - 1] ?? 0;
  const rate = (totals: number[]): Points => {
    const points: Points = [];
    for (let ns = anchorNs + Math.floor((fromNs - anchorNs) / binNs) * binNs; ns < toNs; ns += binNs) {
      points.push([ns, ((upTo(totals, ns + binNs) - upTo(totals, ns)) * 1e9) / binNs]);
    }
    return points;
  };
  const { estimated } = await data.load("sites", state.space);
  return { count: rate(bands.count), bytes: rate(bands.bytes), estimated };
}
