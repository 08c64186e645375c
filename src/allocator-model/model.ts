/** What `tidemark probe` finds out about a card and driver. It is saved as JSON, so keys may be added and never changed. */

export const MODEL_FORMAT = "tidemark-allocator-model";
export const MODEL_VERSION = 1;

export const UNKNOWN = "unknown";
export type Known<T> = T | typeof UNKNOWN;

/** The rules that are a choice among a few. Where one is unknown, a replay takes the first. */
export const POLICIES = {
  /** Which hole a block goes in: the smallest, lowest, next after the last block, largest, or latest to be freed. */
  fit: ["best", "first", "next", "worst", "latest"],
  /** Among holes of one size: that which has been free for longest or shortest, or the lowest in the oldest pool. */
  ties: ["oldest", "newest", "lowest"],
  /** With `any`, the holes of all pools compete. Otherwise a pool is chosen first, among those that have room. */
  poolChoice: ["any", "oldest", "newest", "fullest", "emptiest"],
  grows: ["when-nothing-fits", "when-newest-is-full"],
  /** Whether a freed hole that is too large is divided, and whether neighbouring holes become one. */
  splits: [true, false],
  coalesces: [true, false],
  /** Whether a block takes the largest size of its class. */
  roundsToClass: [false, true],
} as const;
export type Policies = { -readonly [P in keyof typeof POLICIES]: (typeof POLICIES)[P][number] };

/** The rules that are measured directly. */
export interface Geometry {
  /** Small blocks share pools of this size, in multiples of the granularity. */
  poolBytes: number;
  granularityBytes: number;
  /** 0 if there are no pools. */
  largestPooledBytes: number;
  /** The largest size of each class, rising. Blocks of different classes never share a pool. */
  sizeClasses: number[];
  /** A larger block takes a multiple of this, alone. */
  largeRoundingBytes: number;
  /** How many pools of a class stay when they are empty. */
  emptyPoolsKept: number | "all";
}

export type Rules = Geometry & Policies;

/** After how many of some random calls, which played no part in finding the rules, they gave the exact memory in use. */
export interface Check {
  calls: number;
  exact: number;
}

export type Allocator = { [R in keyof Rules]: Known<Rules[R]> } & { check: Known<Check> };

export const HEAP_SPACES = ["device", "pinned"] as const;
export type HeapSpace = (typeof HEAP_SPACES)[number];

/** Of large copies. That of d2d counts each byte once. */
export const LINKS = {
  h2dPinned: { direction: "h2d", hostKind: "pinned" },
  h2dPageable: { direction: "h2d", hostKind: "pageable" },
  d2hPinned: { direction: "d2h", hostKind: "pinned" },
  d2hPageable: { direction: "d2h", hostKind: "pageable" },
  d2d: { direction: "d2d", hostKind: null },
} as const;
export type Link = keyof typeof LINKS;

export interface AllocatorModel extends Record<HeapSpace, Allocator> {
  format: typeof MODEL_FORMAT;
  version: number;
  card: string;
  driver: string;
  /** ISO 8601. */
  measuredAt: Known<string>;
  /** The other processes that had a context on the card, and whether its memory changed by no call of the probe's. */
  otherProcesses: Known<number>;
  disturbed: Known<boolean>;
  totalBytes: Known<number>;
  contextBytes: Known<number>;
  bytesPerSecond: Record<Link, Known<number>>;
}

export const knownOrNull = <T>(value: Known<T>): T | null => (value === UNKNOWN ? null : value);

/** A driver's release, or without NVML the version of CUDA that it supports, as CUDA numbers it. */
export function driverName(release: string, cudaVersion: number): string {
  return release || `CUDA ${Math.floor(cudaVersion / 1000)}.${(cudaVersion % 1000) / 10}`;
}

/** The rules to replay by, with the usual policy for each that is unknown. None if a size is unknown. */
export function rulesOf(allocator: Omit<Allocator, "check">): Rules | undefined {
  const { poolBytes, granularityBytes, largestPooledBytes, sizeClasses, largeRoundingBytes } = allocator;
  if (poolBytes === UNKNOWN || granularityBytes === UNKNOWN || largeRoundingBytes === UNKNOWN) return undefined;
  if (largestPooledBytes === UNKNOWN) return undefined;
  const policies = Object.entries(POLICIES).map(([name, [usual]]) => [
    name,
    knownOrNull(allocator[name as keyof Policies]) ?? usual,
  ]);
  return {
    poolBytes,
    granularityBytes,
    largestPooledBytes,
    sizeClasses: knownOrNull(sizeClasses) ?? [largestPooledBytes],
    largeRoundingBytes,
    emptyPoolsKept: knownOrNull(allocator.emptyPoolsKept) ?? 0,
    ...(Object.fromEntries(policies) as Policies),
  };
}
