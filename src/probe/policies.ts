/** Finds an allocator's policies by elimination: every combination is replayed against where it really put each block. */

import { type Geometry, type Known, POLICIES, type Policies, UNKNOWN } from "../allocator-model/model.ts";
import { canTie, isPositional, roundUp } from "../allocator-model/simulator.ts";
import type { Bench } from "./bench.ts";
import { type Call, explains, logUniform, multiples, recordTrace, type Workload } from "./traces.ts";

export type KnownPolicies = { [P in keyof Policies]: Known<Policies[P]> };

/** Of combinations that behave alike by definition, only one is tried. */
function isCanonical({ fit, ties, poolChoice, grows }: Policies): boolean {
  if (!canTie(fit) && ties !== "lowest") return false;
  if (grows === "when-newest-is-full") return poolChoice === "newest";
  return poolChoice !== "any" || !isPositional(fit);
}

function combinations(): Policies[] {
  const all = Object.entries(POLICIES).reduce<object[]>(
    (partial, [name, values]) => partial.flatMap((each) => values.map((value) => ({ ...each, [name]: value }))),
    [{}],
  );
  return (all as Policies[]).filter(isCanonical);
}

/** Many small holes in one pool; then holes in several pools; then a few blocks to a pool; then every size. */
function workloads({ granularityBytes, largestPooledBytes, poolBytes }: Geometry): Workload[] {
  const upTo = (bytes: number): Workload["size"] => {
    const largest = Math.min(bytes, largestPooledBytes);
    const unit = roundUp(largest / 8, granularityBytes);
    return multiples(unit, Math.floor(largest / unit));
  };
  return [
    { liveBlocks: 40, size: upTo(8 * granularityBytes) },
    { liveBlocks: 80, size: upTo(poolBytes / 8) },
    { liveBlocks: 30, size: upTo(poolBytes / 2) },
    { liveBlocks: 60, size: logUniform(largestPooledBytes) },
  ].map((workload, seed) => ({ ...workload, seed, calls: 700 }));
}

export async function inferPolicies(bench: Bench, geometry: Geometry): Promise<KnownPolicies> {
  const traces: Call[][] = [];
  for (const workload of workloads(geometry)) traces.push(await bench.trial((heap) => recordTrace(heap, workload)));
  return policiesBehind(traces, geometry);
}

/** A policy is known if all the combinations that explain every address agree on it. */
export function policiesBehind(traces: Call[][], geometry: Geometry): KnownPolicies {
  const survivors = combinations().filter((policies) =>
    traces.every((trace) => explains({ ...geometry, ...policies }, trace)),
  );
  const agreed = Object.keys(POLICIES).map((name) => {
    const values = new Set(survivors.map((policies) => policies[name as keyof Policies]));
    return [name, values.size === 1 ? [...values][0] : UNKNOWN];
  });
  return Object.fromEntries(agreed);
}
