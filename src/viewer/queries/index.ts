/** All that the page can ask. A query takes the page's state, never SQL, and its answer is small, plain JSON. */
import type { DatasetName } from "../datasets/index.ts";
import type { State } from "../state.ts";
import { callGraph } from "./call-graph.ts";
import { changes, flameChanges } from "./changes.ts";
import { detail, margin, ranking, source } from "./code.ts";
import type { Data } from "./data.ts";
import { flame } from "./flame.ts";
import { addressMaps, eventSums, pools } from "./gpu.ts";
import { blockLane, lanes, picked } from "./lanes.ts";
import { findingMoments } from "./moments.ts";
import { numaCode, numaThread } from "./numa.ts";
import { levels, rates, resident, stacked } from "./over-time.ts";

/** For a dataset that is small, and has no typed arrays. */
const whole =
  <Name extends DatasetName>(name: Name) =>
  (data: Data, { space }: State) =>
    data.load(name, space);

export const QUERIES = {
  outline: whole("outline"),
  summary: whole("summary"),
  findings: whole("findings"),
  findingMoments,
  levels,
  stacked,
  rates,
  resident,
  lanes,
  blockLane,
  picked,
  flame,
  flameChanges,
  changes,
  callGraph,
  ranking,
  source,
  margin,
  detail,
  sizes: whole("sizes"),
  resizes: whole("resizes"),
  threads: whole("threads"),
  stackUse: whole("stackUse"),
  globals: whole("globals"),
  transfers: whole("transfers"),
  copyLines: whole("copyLines"),
  work: whole("work"),
  eventSums,
  addressMaps,
  pools,
  training: whole("training"),
  ledgers: whole("ledgers"),
  numa: whole("numa"),
  numaLines: whole("numaLines"),
  numaThread,
  numaCode,
} satisfies Record<string, (data: Data, state: State) => Promise<unknown>>;

export type QueryName = keyof typeof QUERIES;
export type Answer<Name extends QueryName> = Awaited<ReturnType<(typeof QUERIES)[Name]>>;
