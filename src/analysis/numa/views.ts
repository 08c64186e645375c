import { UserError } from "../../errors.ts";
import type { TopQuestion } from "../top-question.ts";
import { isNumaMetric, NUMA_METRICS } from "./metrics.ts";

/** The views of `top` that only NUMA has, and what each can be sorted by. */
export const NUMA_VIEWS = {
  allocation: Object.keys(NUMA_METRICS),
  instruction: Object.keys(NUMA_METRICS),
  binding: [],
};

export type NumaView = keyof typeof NUMA_VIEWS;

/** A NUMA metric after --sort turns the views that `top` has anyway to the code that accesses memory. */
export const NUMA_GROUPINGS = [
  "function",
  "line",
  "stack",
  "module",
  "thread",
  "process",
  "allocation",
  "instruction",
] as const;
export type NumaGrouping = (typeof NUMA_GROUPINGS)[number];

export function isNumaView(by: string): by is NumaView {
  return Object.hasOwn(NUMA_VIEWS, by);
}

export function isNumaQuestion({ by, sort }: TopQuestion): boolean {
  return isNumaView(by) || (isNumaMetric(sort) && NUMA_GROUPINGS.some((name) => name === by));
}

export function checkNumaQuestion({ by, sort, space, inclusive, at, from, to }: TopQuestion): void {
  if ([at, from, to].some((moment) => moment !== undefined) || inclusive || space !== undefined) {
    throw new UserError(
      "NUMA figures cover the whole run and all memory; leave out --at, --from, --to, --inclusive and --space",
    );
  }
  if (sort === undefined || (isNumaMetric(sort) && by !== "binding")) return;
  const remedy = by === "binding" ? "it is in order of time" : `choose from ${Object.keys(NUMA_METRICS).join(", ")}`;
  throw new UserError(`this table cannot be sorted by ${JSON.stringify(sort)}; ${remedy}`);
}
