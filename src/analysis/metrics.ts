/** Every figure of a group of sites, and how it follows from `selected_sites`. docs/metrics.md explains each. */

export type Unit = "count" | "bytes" | "ns" | "ratio" | "share" | "flag";

interface Metric {
  unit: Unit;
  /** An aggregate over the group's sites in one process and device. */
  within?: string;
  /** An aggregate over those results. `@` stands for this metric's own, and g."name" for another's. */
  across: string;
}

const summed = (unit: Unit, column: string): Metric => ({
  unit,
  within: `sum(${column})`,
  across: `coalesce(sum(@), 0)`,
});
const extreme = (unit: Unit, pick: "min" | "max", column: string): Metric => ({
  unit,
  within: `${pick}(${column})`,
  across: `${pick}(@)`,
});
const quotient = (unit: Unit, above: string, below: string): Metric => ({
  unit,
  across: `sum(g."${above}") / nullif(sum(g."${below}"), 0)`,
});

/** These can also be had for a moment or an interval. */
export const FLOW_METRICS = {
  count: summed("count", "count"),
  bytes: summed("bytes", "bytes"),
  atPeakBytes: summed("bytes", "at_peak_bytes"),
  leakedBytes: summed("bytes", "leaked_bytes"),
  leakedCount: summed("count", "leaked_count"),
  freedCount: summed("count", "freed_count"),
  freedBytes: summed("bytes", "freed_bytes"),
  meanSize: quotient("bytes", "bytes", "count"),
  estimated: { unit: "flag", within: "bool_or(estimated)", across: "bool_or(@)" },
} satisfies Record<string, Metric>;

export const RUN_METRICS = {
  ...FLOW_METRICS,
  suppressedBytes: summed("bytes", "suppressed_bytes"),
  failedCount: summed("count", "failed_count"),
  peakShare: {
    unit: "share",
    across: `sum(g."atPeakBytes") / nullif((SELECT max(peak_bytes) FROM selected_peaks WHERE space = $space), 0)`,
  },
  // Stacks may peak at different times, so their sum is only a bound, as is the peak of their process.
  ownPeakBytes: {
    unit: "bytes",
    within: "least(sum(own_peak_bytes), greatest(any_value(gauge_peak_bytes), max(own_peak_bytes)))",
    across: "max(@)",
  },
  // The bound is also exact when the group held that much at the peak, or at the end.
  ownPeakExact: {
    unit: "flag",
    within: `(count(*) = 1 AND bool_and(own_peak_exact))
      OR least(sum(own_peak_bytes), any_value(gauge_peak_bytes)) IN (sum(at_gauge_peak_bytes), sum(leaked_bytes))`,
    across: `arg_max(@, g."ownPeakBytes")`,
  },
  recyclingRatio: quotient("ratio", "bytes", "ownPeakBytes"),
  minSize: extreme("bytes", "min", "min_size"),
  maxSize: extreme("bytes", "max", "max_size"),
  minLifetimeNs: extreme("ns", "min", "min_lifetime_ns"),
  meanLifetimeNs: {
    unit: "ns",
    within: "sum(total_lifetime_ns)",
    across: `sum(@) / nullif(sum(g."freedCount"), 0)`,
  },
  maxLifetimeNs: extreme("ns", "max", "max_lifetime_ns"),
  reallocCount: summed("count", "realloc_count"),
  reallocBytes: summed("bytes", "realloc_bytes"),
  movedCount: summed("count", "moved_count"),
  movedBytes: summed("bytes", "moved_bytes"),
  copyCount: summed("count", "copy_count"),
  copiedBytes: summed("bytes", "copied_bytes"),
  growCount: summed("count", "grow_count"),
  smallGrowCount: summed("count", "small_grow_count"),
  grownBytes: summed("bytes", "grown_bytes"),
  minJumpBytes: extreme("bytes", "min", "min_jump_bytes"),
  meanJumpBytes: quotient("bytes", "grownBytes", "growCount"),
  maxJumpBytes: extreme("bytes", "max", "max_jump_bytes"),
  firstNs: extreme("ns", "min", "first_ns"),
  lastNs: extreme("ns", "max", "last_ns"),
} satisfies Record<string, Metric>;

export const WINDOW_METRICS = {
  liveBytes: summed("bytes", "live_bytes"),
  liveCount: summed("count", "live_count"),
  netBytes: summed("bytes", "bytes - freed_bytes"),
  ...FLOW_METRICS,
} satisfies Record<string, Metric>;

type Nullable = `${"min" | "mean" | "max"}${string}` | "peakShare" | "recyclingRatio";
type Values<T> = {
  [K in keyof T]: K extends "estimated" | "ownPeakExact" ? boolean : K extends Nullable ? number | null : number;
};

export type FlowMetrics = Values<typeof FLOW_METRICS>;
export type RunMetrics = Values<typeof RUN_METRICS>;
export type WindowMetrics = Values<typeof WINDOW_METRICS>;
export type MetricTable = Record<string, Metric>;

export const METRICS: MetricTable = { ...RUN_METRICS, ...WINDOW_METRICS };
