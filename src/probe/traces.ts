/** Random sequences of calls, what an allocator did with them, and whether some rules agree. */

import type { Check, Rules } from "../allocator-model/model.ts";
import { type Placed, Simulator } from "../allocator-model/simulator.ts";
import type { Heap } from "./bench.ts";

/** A call and the memory in use after it. `bytes` is 0 for a free. */
export interface Call {
  bytes: number;
  address: number;
  usedBytes: number;
}

/** Gives numbers from 0 up to 1. */
type Random = () => number;

export interface Workload {
  seed: number;
  calls: number;
  /** The number of live blocks wanders about this. */
  liveBlocks: number;
  size(random: Random): number;
}

/** The probe must find room on a card that is in use. */
const MOST_LIVE_BYTES = 384 << 20;

export const logUniform =
  (largest: number) =>
  (random: Random): number =>
    Math.round(largest ** random());

/** Few sizes make holes that tie, and that blocks fill exactly. */
export const multiples =
  (unit: number, most: number) =>
  (random: Random): number =>
    unit * (1 + Math.floor(random() * most));

/** Park and Miller's generator, whose products a double holds exactly. */
function seeded(seed: number): Random {
  const modulus = 2 ** 31 - 1;
  let state = 1 + ((seed * 1_000_003) % (modulus - 1));
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}

export async function recordTrace(heap: Heap, { seed, calls, liveBlocks, size }: Workload): Promise<Call[]> {
  const random = seeded(seed);
  const live: number[] = [];
  const trace: Call[] = [];
  while (trace.length < calls) {
    if (random() * 2 * liveBlocks < live.length || (heap.usedBytes > MOST_LIVE_BYTES && live.length > 0)) {
      const [address] = live.splice(Math.floor(random() * live.length), 1);
      await heap.free(address!);
      trace.push({ bytes: 0, address: address!, usedBytes: heap.usedBytes });
    } else {
      const bytes = size(random);
      live.push(await heap.allocate(bytes));
      trace.push({ bytes, address: live.at(-1)!, usedBytes: heap.usedBytes });
    }
  }
  return trace;
}

/** For each call, whether the rules give its memory in use, and its block's place in its pool. */
function* compare(rules: Rules, trace: Call[]): Generator<{ sameUse: boolean; samePlace: boolean }> {
  const simulator = new Simulator(rules);
  const blocks = new Map<number, Placed>();
  const poolAddresses = new Map<Placed["pool"], number>();
  for (const { bytes, address, usedBytes } of trace) {
    let samePlace = true;
    if (bytes === 0) simulator.free(blocks.get(address)!);
    else {
      const block = simulator.allocate(bytes);
      blocks.set(address, block);
      if (!poolAddresses.has(block.pool)) poolAddresses.set(block.pool, address - block.offset);
      samePlace = block.pool === null || poolAddresses.get(block.pool) === address - block.offset;
    }
    yield { sameUse: simulator.usedBytes === usedBytes, samePlace };
  }
}

export function explains(rules: Rules, trace: Call[]): boolean {
  for (const { sameUse, samePlace } of compare(rules, trace)) if (!sameUse || !samePlace) return false;
  return true;
}

export function check(rules: Rules, trace: Call[]): Check {
  return { calls: trace.length, exact: [...compare(rules, trace)].filter(({ sameUse }) => sameUse).length };
}
