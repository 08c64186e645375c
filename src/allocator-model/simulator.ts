import type { Rules } from "./model.ts";

interface Hole {
  pool: Pool;
  offset: number;
  bytes: number;
  /** When it got its present extent. */
  since: number;
  /** No block has lain in it yet. */
  isFresh: boolean;
  /** Its neighbours in age among the holes of its size. */
  older?: Hole;
  newer?: Hole;
}

interface SizeClass {
  largestBytes: number;
  pools: Pool[];
  /** By their size, of which there are some thousands at most. A `Set` gets slow when its first members keep leaving. */
  holes: Map<number, { oldest?: Hole; newest?: Hole }>;
  emptyPools: number;
}

interface Pool {
  /** Pools are numbered in the order in which they were made. */
  id: number;
  sizeClass: SizeClass;
  liveBytes: number;
  /** Where the latest block ends. */
  cursor: number;
  holesByStart: Map<number, Hole>;
  holesByEnd: Map<number, Hole>;
}

/** `bytes` is what the block takes. A large one has no pool. */
export interface Placed {
  pool: Pool | null;
  offset: number;
  bytes: number;
}

/** Each gives the lowest number to the hole that it prefers. */
type Preference = (hole: Hole) => number;
const indifferent: Preference = () => 0;

const POOL_CHOICES: Record<Rules["poolChoice"], Preference> = {
  any: indifferent,
  oldest: ({ pool }) => pool.id,
  newest: ({ pool }) => -pool.id,
  fullest: ({ pool }) => -pool.liveBytes,
  emptiest: ({ pool }) => pool.liveBytes,
};
const FITS: Record<Rules["fit"], Preference> = {
  best: ({ bytes }) => bytes,
  first: indifferent,
  next: ({ offset, bytes, pool }) => (offset + bytes > pool.cursor ? 0 : 1),
  worst: ({ bytes }) => -bytes,
  latest: ({ since }) => -since,
};
const TIES: Record<Rules["ties"], Preference> = {
  oldest: ({ since }) => since,
  newest: ({ since }) => -since,
  lowest: indifferent,
};

/** Whether a fit goes by size, so that holes can tie. */
export const canTie = (fit: Rules["fit"]): boolean => fit === "best" || fit === "worst";
/** Whether a fit goes by position, which has a meaning only within one pool. */
export const isPositional = (fit: Rules["fit"]): boolean => fit === "first" || fit === "next";

export const roundUp = (bytes: number, step: number): number => Math.ceil(bytes / step) * step;

/** An allocator that follows some rules. */
export class Simulator {
  /** What it has taken from the device or the host. */
  usedBytes = 0;
  private readonly classes: SizeClass[];
  private readonly preferences: Preference[];
  /** Of the holes of one size it always takes the oldest, as real cards do, so the others need no look. */
  private readonly takesOldest: boolean;
  private clock = 0;

  constructor(private readonly rules: Rules) {
    const { sizeClasses, poolChoice, fit, ties } = rules;
    this.classes = sizeClasses.map((largestBytes) => ({ largestBytes, pools: [], holes: new Map(), emptyPools: 0 }));
    this.takesOldest = poolChoice === "any" && canTie(fit) && ties === "oldest" && rules.grows === "when-nothing-fits";
    this.preferences = [
      POOL_CHOICES[poolChoice],
      poolChoice === "any" && !isPositional(fit) ? indifferent : POOL_CHOICES.oldest,
      FITS[fit],
      canTie(fit) ? TIES[ties] : indifferent,
      POOL_CHOICES.oldest,
      ({ offset }: Hole) => offset,
    ].filter((preference) => preference !== indifferent);
  }

  allocate(requested: number): Placed {
    const { granularityBytes, largeRoundingBytes, roundsToClass, splits } = this.rules;
    const sizeClass = this.classes.find(({ largestBytes }) => requested <= largestBytes);
    if (sizeClass === undefined) {
      const bytes = roundUp(requested, largeRoundingBytes);
      this.usedBytes += bytes;
      return { pool: null, offset: 0, bytes };
    }
    const wanted = roundUp(roundsToClass ? sizeClass.largestBytes : Math.max(requested, 1), granularityBytes);
    const hole = this.chooseHole(sizeClass, wanted) ?? this.addPool(sizeClass);
    const { pool, offset, isFresh } = hole;
    const bytes = splits || isFresh ? wanted : hole.bytes;
    this.removeHole(hole);
    if (bytes < hole.bytes) this.addHole(pool, offset + bytes, hole.bytes - bytes, isFresh);
    if (pool.liveBytes === 0) sizeClass.emptyPools--;
    pool.liveBytes += bytes;
    pool.cursor = offset + bytes;
    return { pool, offset, bytes };
  }

  free({ pool, offset, bytes }: Placed): void {
    if (pool === null) {
      this.usedBytes -= bytes;
      return;
    }
    const { coalesces, emptyPoolsKept } = this.rules;
    const before = coalesces ? pool.holesByEnd.get(offset) : undefined;
    const after = coalesces ? pool.holesByStart.get(offset + bytes) : undefined;
    for (const neighbour of [before, after]) if (neighbour) this.removeHole(neighbour);
    const joinedBytes = (before?.bytes ?? 0) + bytes + (after?.bytes ?? 0);
    this.addHole(pool, before?.offset ?? offset, joinedBytes, after?.isFresh ?? false);
    pool.liveBytes -= bytes;
    if (pool.liveBytes > 0) return;
    if (emptyPoolsKept === "all" || pool.sizeClass.emptyPools < emptyPoolsKept) pool.sizeClass.emptyPools++;
    else this.releasePool(pool);
  }

  private chooseHole({ holes, pools }: SizeClass, bytes: number): Hole | undefined {
    const onlyPool = this.rules.grows === "when-newest-is-full" ? pools.at(-1) : undefined;
    let chosen: Hole | undefined;
    for (const [size, { oldest }] of holes) {
      if (size < bytes) continue;
      for (let hole = oldest; hole; hole = hole.newer) {
        if (onlyPool !== undefined && hole.pool !== onlyPool) continue;
        if (chosen === undefined || this.prefers(hole, chosen)) chosen = hole;
        if (this.takesOldest) break;
      }
    }
    return chosen;
  }

  private prefers(hole: Hole, other: Hole): boolean {
    for (const preference of this.preferences) {
      const difference = preference(hole) - preference(other);
      if (difference !== 0) return difference < 0;
    }
    return false;
  }

  private addPool(sizeClass: SizeClass): Hole {
    const pool = {
      id: this.clock++,
      sizeClass,
      liveBytes: 0,
      cursor: 0,
      holesByStart: new Map(),
      holesByEnd: new Map(),
    };
    sizeClass.pools.push(pool);
    sizeClass.emptyPools++;
    this.usedBytes += this.rules.poolBytes;
    return this.addHole(pool, 0, this.rules.poolBytes, true);
  }

  private releasePool(pool: Pool): void {
    for (const hole of pool.holesByStart.values()) this.removeHole(hole);
    pool.sizeClass.pools.splice(pool.sizeClass.pools.lastIndexOf(pool), 1);
    this.usedBytes -= this.rules.poolBytes;
  }

  private addHole(pool: Pool, offset: number, bytes: number, isFresh: boolean): Hole {
    const { holes } = pool.sizeClass;
    const { oldest, newest } = holes.get(bytes) ?? {};
    const hole: Hole = { pool, offset, bytes, since: this.clock++, isFresh, older: newest, newer: undefined };
    if (newest) newest.newer = hole;
    holes.set(bytes, { oldest: oldest ?? hole, newest: hole });
    pool.holesByStart.set(offset, hole);
    pool.holesByEnd.set(offset + bytes, hole);
    return hole;
  }

  private removeHole(hole: Hole): void {
    const { holes } = hole.pool.sizeClass;
    const alike = holes.get(hole.bytes)!;
    if (hole.older) hole.older.newer = hole.newer;
    else alike.oldest = hole.newer;
    if (hole.newer) hole.newer.older = hole.older;
    else alike.newest = hole.older;
    if (!alike.oldest) holes.delete(hole.bytes);
    hole.pool.holesByStart.delete(hole.offset);
    hole.pool.holesByEnd.delete(hole.offset + hole.bytes);
  }
}
