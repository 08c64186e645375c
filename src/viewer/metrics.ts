/** The metrics that the page offers. One entry here puts a metric into every menu, table and graph. */
import type { Unit } from "../analysis/metrics.ts";
import type { State } from "./state.ts";

export interface Metric {
  label: string;
  help: string;
  unit: Unit;
  /** SQL for one row of `selected_sites`. */
  column?: string;
  /** How sites make a group, if not by their sum. */
  combine?: "min" | "max";
  /** It is the quotient of two other metrics. */
  quotient?: [string, string];
  /** Whether it exists for a chosen moment or interval. Otherwise it is of the whole run only. */
  windowed?: "too" | "only";
  /** It is an ingredient, which no menu offers. */
  hidden?: boolean;
}

const metric = (label: string, unit: Unit, help: string, rest: Partial<Metric>): Metric => ({
  label,
  unit,
  help,
  ...rest,
});

/** Their names and values are those of `top --json`. */
export const METRICS: Record<string, Metric> = {
  atPeakBytes: metric("At the peak", "bytes", "Held at the instant of the peak", { column: "at_peak_bytes" }),
  liveBytes: metric("Live", "bytes", "Live at the moment, or at the end of the interval", { windowed: "only" }),
  liveCount: metric("Live blocks", "count", "Blocks live at the moment, or at the end of the interval", {
    windowed: "only",
  }),
  bytes: metric("Allocated", "bytes", "All bytes requested, freed or not", { column: "bytes", windowed: "too" }),
  count: metric("Allocations", "count", "The number of blocks allocated", { column: "count", windowed: "too" }),
  leakedBytes: metric("Never freed", "bytes", "Live when the process ended", { column: "leaked_bytes" }),
  leakedCount: metric("Blocks never freed", "count", "Blocks live when the process ended", { column: "leaked_count" }),
  freedBytes: metric("Freed", "bytes", "Bytes allocated here and freed by any code", {
    column: "freed_bytes",
    windowed: "too",
  }),
  freedCount: metric("Blocks freed", "count", "Blocks allocated here and freed by any code", {
    column: "freed_count",
    windowed: "too",
  }),
  failedCount: metric("Failed requests", "count", "Requests that were refused", { column: "failed_count" }),
  reallocCount: metric("Reallocs", "count", "Calls of realloc on an existing block", { column: "realloc_count" }),
  movedBytes: metric("Moved by realloc", "bytes", "Bytes carried over when realloc moved a block", {
    column: "moved_bytes",
  }),
  copyCount: metric("Resizes by copy", "count", "A larger block, then the free of the previous one", {
    column: "copy_count",
  }),
  copiedBytes: metric("Copied to resize", "bytes", "Bytes carried over by resizes by copy", { column: "copied_bytes" }),
  minSize: metric("Smallest block", "bytes", "The smallest request", { column: "min_size", combine: "min" }),
  meanSize: metric("Mean size", "bytes", "Bytes allocated over allocations", { quotient: ["bytes", "count"] }),
  maxSize: metric("Largest block", "bytes", "The largest request", { column: "max_size", combine: "max" }),
  minLifetimeNs: metric("Shortest life", "ns", "Of the freed blocks", { column: "min_lifetime_ns", combine: "min" }),
  meanLifetimeNs: metric("Mean life", "ns", "Of the freed blocks", { quotient: ["totalLifetimeNs", "freedCount"] }),
  maxLifetimeNs: metric("Longest life", "ns", "Of the freed blocks", { column: "max_lifetime_ns", combine: "max" }),
  totalLifetimeNs: metric("", "ns", "", { column: "total_lifetime_ns", hidden: true }),
  ownPeakBytes: metric("", "bytes", "", { column: "own_peak_bytes", hidden: true }),
};

export type TimeChoice = Pick<State, "at" | "from" | "to">;

export function hasWindow({ at, from, to }: TimeChoice): boolean {
  return at !== null || from !== null || to !== null;
}

/** Only sums can be the widths of a flame graph. */
export function offeredMetrics(time: TimeChoice, kinds: "sums" | "all"): string[] {
  return Object.keys(METRICS).filter((name) => {
    const { hidden, windowed, combine, quotient } = METRICS[name]!;
    if (hidden || (kinds === "sums" && (combine || quotient))) return false;
    return hasWindow(time) ? windowed !== undefined : windowed !== "only";
  });
}

/** The metric that was asked for if it exists here, else the one that `top` would sort by. */
export function chosenMetric(state: TimeChoice & Pick<State, "metric">, kinds: "sums" | "all"): string {
  if (offeredMetrics(state, kinds).includes(state.metric)) return state.metric;
  if (!hasWindow(state)) return "atPeakBytes";
  return state.at === null ? "bytes" : "liveBytes";
}
