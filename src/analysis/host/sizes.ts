import type { Space } from "../../profile/spaces.ts";
import { flag, number, type Result, typed } from "../../profile/typed-sql.ts";
import { type Scope, selected } from "../selection.ts";

/** A class holds the sizes from a power of two up to the next. */
const SIZE_CLASS = { minSize: number(), maxSize: number("greatest(2 * min_size::HUGEINT - 1, 0)") };
const TIME_STEPS = 32;

const SIZE = {
  size: number(),
  count: number("sum(count)"),
  bytes: number("sum(size::HUGEINT * count)"),
  /** The process used too many distinct sizes to count each, and this one stands for slightly larger ones too. */
  rounded: flag("bool_or(rounded)"),
};
export type SizeRow = Result<typeof SIZE>;

/** The most used first. */
export function commonSizes({ database }: Scope, space: Space, limit = 0): Promise<SizeRow[]> {
  return database.select(
    typed`SELECT ${SIZE}
     FROM ${selected("sizes")} WHERE space = $space GROUP BY size ORDER BY 2 DESC, size ${limit ? `LIMIT ${limit}` : ""}`,
    { space },
  );
}

const HISTOGRAM = { ...SIZE_CLASS, count: number("sum(count)"), bytes: number("sum(size::HUGEINT * count)") };
export type SizeClassRow = Result<typeof HISTOGRAM>;

export function sizeHistogram({ database }: Scope, space: Space): Promise<SizeClassRow[]> {
  return database.select(
    typed`SELECT ${HISTOGRAM}
     FROM (SELECT *, if(size = 0, 0, 1::HUGEINT << (length(bin(size)) - 1)) AS min_size FROM ${selected("sizes")})
     WHERE space = $space GROUP BY min_size ORDER BY min_size`,
    { space },
  );
}

const LIFETIME = {
  ...SIZE_CLASS,
  minLifetimeNs: number("min(min_lifetime_ns)"),
  maxLifetimeNs: number("2 * max(min_lifetime_ns)"),
  count: number("sum(count)"),
};
export type LifetimeRow = Result<typeof LIFETIME>;

/** Freed blocks by size and lifetime. Processes' clocks differ a little, so their classes meet at powers of two. */
export function lifetimesBySize({ database }: Scope, space: Space): Promise<LifetimeRow[]> {
  return database.select(
    typed`SELECT ${LIFETIME} FROM ${selected("size_lifetimes")} WHERE space = $space
     GROUP BY min_size, length(bin(min_lifetime_ns)) ORDER BY 1, 3`,
    { space },
  );
}

const SIZE_IN_STEP = {
  startNs: number("from_ns"),
  endNs: number("from_ns + step"),
  ...SIZE_CLASS,
  count: number("sum(count)"),
};
export type SizeTimeRow = Result<typeof SIZE_IN_STEP>;

/** Allocations by size in equal steps of the run. A recorded interval counts for the step that holds its middle. */
export function sizesOverTime(selection: Scope, space: Space): Promise<SizeTimeRow[]> {
  const { startNs, endNs } = selection;
  return selection.database.select(
    typed`WITH recorded AS (FROM ${selected("sizes_over_time")} WHERE space = $space),
     steps AS (SELECT greatest($step, max(end_ns - start_ns), 1)::BIGINT AS step FROM recorded),
     placed AS (
       SELECT *, ${startNs} + greatest((start_ns + least(end_ns, ${endNs})) // 2 - ${startNs}, 0) // step * step AS from_ns
       FROM recorded, steps)
     SELECT ${SIZE_IN_STEP} FROM placed GROUP BY from_ns, step, min_size ORDER BY from_ns, min_size`,
    { space, step: Math.ceil((endNs - startNs) / TIME_STEPS) },
  );
}
