import type { Space } from "../../profile/spaces.ts";
import { type Scope, selected } from "../selection.ts";

export interface SizeRow {
  size: number;
  count: number;
  bytes: number;
  /** The process used too many distinct sizes to count each, and this one stands for slightly larger ones too. */
  rounded: boolean;
}

/** A class holds the sizes from a power of two up to the next. */
interface SizeClass {
  minSize: number;
  maxSize: number;
  count: number;
}

export type SizeClassRow = SizeClass & { bytes: number };
export type LifetimeRow = SizeClass & { minLifetimeNs: number; maxLifetimeNs: number };
export type SizeTimeRow = SizeClass & { startNs: number; endNs: number };

const upTo = (start: string): string => `greatest(2 * ${start}::HUGEINT - 1, 0)`;
const TIME_STEPS = 32;

/** The most used first. */
export function commonSizes({ database }: Scope, space: Space, limit = 0): Promise<SizeRow[]> {
  return database.rows(
    `SELECT size, sum(count) AS count, sum(size::HUGEINT * count) AS bytes, bool_or(rounded) AS rounded
     FROM ${selected("sizes")} WHERE space = $space GROUP BY size ORDER BY 2 DESC, size ${limit ? `LIMIT ${limit}` : ""}`,
    { space },
  );
}

export function sizeHistogram({ database }: Scope, space: Space): Promise<SizeClassRow[]> {
  return database.rows(
    `SELECT min_size AS "minSize", ${upTo("min_size")} AS "maxSize", sum(count) AS count,
       sum(size::HUGEINT * count) AS bytes
     FROM (SELECT *, if(size = 0, 0, 1::HUGEINT << (length(bin(size)) - 1)) AS min_size FROM ${selected("sizes")})
     WHERE space = $space GROUP BY min_size ORDER BY min_size`,
    { space },
  );
}

/** Freed blocks by size and lifetime. Processes' clocks differ a little, so their classes meet at powers of two. */
export function lifetimesBySize({ database }: Scope, space: Space): Promise<LifetimeRow[]> {
  return database.rows(
    `SELECT min_size AS "minSize", ${upTo("min_size")} AS "maxSize", min(min_lifetime_ns) AS "minLifetimeNs",
       2 * max(min_lifetime_ns) AS "maxLifetimeNs", sum(count) AS count
     FROM ${selected("size_lifetimes")} WHERE space = $space
     GROUP BY min_size, length(bin(min_lifetime_ns)) ORDER BY 1, 3`,
    { space },
  );
}

/** Allocations by size in equal steps of the run. A recorded interval counts for the step that holds its middle. */
export function sizesOverTime(selection: Scope, space: Space): Promise<SizeTimeRow[]> {
  const { startNs, endNs } = selection;
  return selection.database.rows(
    `WITH recorded AS (FROM ${selected("sizes_over_time")} WHERE space = $space),
     steps AS (SELECT greatest($step, max(end_ns - start_ns), 1)::BIGINT AS step FROM recorded),
     placed AS (
       SELECT *, ${startNs} + greatest((start_ns + least(end_ns, ${endNs})) // 2 - ${startNs}, 0) // step * step AS from_ns
       FROM recorded, steps)
     SELECT from_ns AS "startNs", from_ns + step AS "endNs", min_size AS "minSize", ${upTo("min_size")} AS "maxSize",
       sum(count) AS count
     FROM placed GROUP BY from_ns, step, min_size ORDER BY from_ns, min_size`,
    { space, step: Math.ceil((endNs - startNs) / TIME_STEPS) },
  );
}
