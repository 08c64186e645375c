/** The experiments that measure an allocator's sizes, each by what a few blocks cost. */

import type { Geometry } from "../allocator-model/model.ts";
import { roundUp } from "../allocator-model/simulator.ts";
import { type Bench, Undetermined } from "./bench.ts";

const MOST_CLASSES = 32;
/** An allocator that keeps this many empty pools is taken to keep them all. */
const POOLS_TO_EMPTY = 6;

type Pools = Pick<Geometry, "poolBytes" | "granularityBytes">;

const gcd = (a: number, b: number): number => (b === 0 ? Math.abs(a) : gcd(b, a % b));

function expect(holds: boolean): void {
  if (!holds) throw new Undetermined();
}

/** What each block adds to the memory in use. */
function costs(bench: Bench, ...sizes: number[]): Promise<number[]> {
  return bench.trial(async (heap) => {
    const added: number[] = [];
    for (const size of sizes) {
      const before = heap.usedBytes;
      await heap.allocate(size);
      added.push(heap.usedBytes - before);
    }
    return added;
  });
}

/** The largest multiple of `step` from `low` to `high` that passes a test which `low` passes, and none after a failure. */
async function largest(low: number, high: number, step: number, passes: (size: number) => Promise<boolean>) {
  if (high <= low || (await passes(high))) return Math.max(low, high);
  let [passed, failed] = [low / step, high / step];
  while (failed - passed > 1) {
    const middle = Math.floor((passed + failed) / 2);
    if (await passes(middle * step)) passed = middle;
    else failed = middle;
  }
  return passed * step;
}

/** The first byte costs a pool, and the next bytes lie a granule apart. Without pools each costs a granule. */
export async function measurePools(bench: Bench): Promise<Pools> {
  const pools = await bench.trial(async (heap) => {
    const first = await heap.allocate(1);
    const poolBytes = heap.usedBytes;
    let granularityBytes = poolBytes;
    for (let count = 0; count < 4; count++) {
      const address = await heap.allocate(1);
      if (heap.usedBytes === poolBytes) granularityBytes = gcd(granularityBytes, address - first);
    }
    return { poolBytes, granularityBytes };
  });
  expect(pools.poolBytes > 0);
  return pools;
}

/** A byte more than a block that took no rounding costs one step more. */
export async function measureLargeRounding(bench: Bench, { poolBytes }: Pools): Promise<number> {
  const [whole] = await costs(bench, 4 * poolBytes + 1);
  const [more] = await costs(bench, whole! + 1);
  const step = more! - whole!;
  expect(step > 0 && whole === roundUp(4 * poolBytes + 1, step));
  return step;
}

/** A block lies in a pool if it costs one, and that is not its own rounding or leaves room for a second block. */
export function measureLargestPooled(bench: Bench, pools: Pools, largeRoundingBytes: number): Promise<number> {
  const { poolBytes, granularityBytes } = pools;
  const isPooled = async (size: number): Promise<boolean> => {
    if (size === poolBytes) return size > granularityBytes && isPooled(size - granularityBytes);
    const [first, second] = await costs(bench, size, Math.min(size, poolBytes - size));
    return first === poolBytes && (second === 0 || roundUp(size, largeRoundingBytes) !== poolBytes);
  };
  return largest(0, poolBytes, granularityBytes, isPooled);
}

/** A class ends with the largest size that shares a pool with its smallest. */
export async function measureClasses(bench: Bench, pools: Pools, largestPooledBytes: number): Promise<number[]> {
  const { poolBytes, granularityBytes } = pools;
  const classes: number[] = [];
  for (let smallest = granularityBytes; smallest <= largestPooledBytes; smallest = classes.at(-1)! + granularityBytes) {
    expect(classes.length < MOST_CLASSES);
    const shares = async (size: number): Promise<boolean> => (await costs(bench, smallest, size))[1] === 0;
    const limit = Math.min(largestPooledBytes, poolBytes - smallest);
    const end = await largest(smallest, limit, granularityBytes, shares);
    classes.push(end >= limit ? largestPooledBytes : end);
  }
  return classes;
}

export async function measureKeptPools(
  bench: Bench,
  { poolBytes }: Pools,
  largestPooledBytes: number,
): Promise<Geometry["emptyPoolsKept"]> {
  const keptBytes = await bench.trial(async (heap) => {
    const blocks: number[] = [];
    while (heap.usedBytes < POOLS_TO_EMPTY * poolBytes) blocks.push(await heap.allocate(largestPooledBytes));
    for (const block of blocks) await heap.free(block);
    return heap.usedBytes;
  });
  expect(keptBytes >= 0 && keptBytes % poolBytes === 0);
  return keptBytes < POOLS_TO_EMPTY * poolBytes ? keptBytes / poolBytes : "all";
}
