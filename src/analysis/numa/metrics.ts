/** The NUMA figures of any group of accesses and first touches, as aggregates over `NUMA_EVENTS`. */

import { ACCESS_CLASSES, type AccessClass } from "../../profile/tables/numa.ts";
import { type Column, flag, number, type Result } from "../../profile/typed-sql.ts";
import type { Unit } from "../metrics.ts";

interface NumaMetric {
  unit: Unit;
  sql: string;
}

const sumOf = (column: string, condition: string): string => `coalesce(sum(${column}) FILTER (${condition}), 0)`;
const accesses = (condition: string): NumaMetric => ({ unit: "count", sql: sumOf("count", condition) });
const touched = (condition: string): NumaMetric => ({ unit: "bytes", sql: sumOf("bytes", condition) });

const BY_CLASS = Object.fromEntries(
  ACCESS_CLASSES.map((name) => [`${name}Accesses`, accesses(`class = '${name}'`)]),
) as Record<`${AccessClass}Accesses`, NumaMetric>;

export const NUMA_METRICS = {
  accesses: accesses("true"),
  crossNodeAccesses: accesses("cross_node"),
  remoteShare: {
    unit: "share",
    sql: `${sumOf("count", "cross_node")} / nullif(${sumOf("count", "node IS NOT NULL")}, 0)`,
  },
  ...BY_CLASS,
  outsideAccesses: accesses("site IS NULL"),
  splitHugePageAccesses: accesses("split_huge_page"),
  firstTouchBytes: touched("true"),
  unpinnedFirstTouchBytes: touched("NOT pinned"),
  hugeFirstTouchBytes: touched("huge"),
} satisfies Record<string, NumaMetric>;

export type NumaMetricName = keyof typeof NUMA_METRICS;

export function isNumaMetric(name: string | undefined): name is NumaMetricName {
  return name !== undefined && Object.hasOwn(NUMA_METRICS, name);
}

const FIGURES = Object.fromEntries(Object.entries(NUMA_METRICS).map(([name, { sql }]) => [name, number(sql)]));

export const NUMA_FIGURES = {
  ...(FIGURES as Record<Exclude<NumaMetricName, "remoteShare">, Column<number>>),
  remoteShare: FIGURES.remoteShare!.orNull,
  /** Some of its first touches were sampled. */
  touchesEstimated: flag("coalesce(bool_or(estimated) FILTER (bytes > 0), false)"),
};
export type NumaFigures = Result<typeof NUMA_FIGURES>;

/** The selected accesses, which have a `count`, and first touches, which have `bytes`. */
export const NUMA_EVENTS = `(
  FROM (FROM numa_accesses UNION ALL BY NAME FROM numa_touches) SEMI JOIN selected_processes USING (process_id))`;
