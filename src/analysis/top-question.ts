import { UserError } from "../errors.ts";
import type { Space } from "../profile/spaces.ts";
import { ACCESS_VIEWS, type AccessView } from "./access/views.ts";
import type { Blame } from "./blame/blame.ts";
import { GPU_VIEWS, type GpuView } from "./gpu/views.ts";
import { type MetricTable, RUN_METRICS, WINDOW_METRICS } from "./metrics.ts";
import { checkNumaQuestion, isNumaQuestion, NUMA_VIEWS, type NumaView } from "./numa/views.ts";
import { canBeInclusive, SITE_GROUPINGS, type SiteGrouping } from "./sites.ts";
import type { Moment } from "./window.ts";

const FLOWS = ["count", "bytes", "atPeakBytes", "leakedBytes", "freedCount", "freedBytes"];
const RESIDENT = ["residentBytes", "virtualBytes", "availableBytes"];

/** The views that are not sums of sites, and what each can be sorted by. */
const OTHER_VIEWS = {
  thread: [...FLOWS, "allocatorNs", "stackBytes"],
  size: ["count", "bytes", "size"],
  "size-class": ["count", "bytes"],
  lifetime: ["count"],
  "size-over-time": ["count"],
  time: ["liveBytes", "liveCount", "count", "bytes", "countPerSecond", "bytesPerSecond", ...RESIDENT],
  variable: ["bytes", "size"],
  binary: ["bytes", "globalBytes", "constantBytes", "tlsBytes"],
  "stack-use": ["bytes", "stackBytes"],
};

export type OtherView = keyof typeof OTHER_VIEWS;
export type View = SiteGrouping | OtherView | GpuView | AccessView | NumaView;
const SORTABLE: Record<OtherView | GpuView | AccessView | NumaView, readonly string[]> = {
  ...OTHER_VIEWS,
  ...GPU_VIEWS,
  ...ACCESS_VIEWS,
  ...NUMA_VIEWS,
};
export const VIEWS = [...SITE_GROUPINGS, ...Object.keys(SORTABLE)] as View[];

export interface TopQuestion {
  by: View;
  space?: Space;
  blame?: Blame;
  inclusive?: boolean;
  sort?: string;
  /** 0 for all rows. */
  limit?: number;
  at?: Moment;
  from?: Moment;
  to?: Moment;
}

export function isSiteView(by: View): by is SiteGrouping {
  return !(by in SORTABLE);
}

/** Refuses options that do not go together. */
export function checkQuestion(question: TopQuestion): void {
  if (isNumaQuestion(question)) checkNumaQuestion(question);
  else checkOtherQuestion(question);
}

function checkOtherQuestion({ by, inclusive, sort, at, from, to }: TopQuestion): void {
  const isInterval = from !== undefined || to !== undefined;
  const hasWindow = isInterval || at !== undefined;
  if (at !== undefined && isInterval) throw new UserError("give either --at, or --from and --to");
  if (by === "address" && isInterval) throw new UserError("--by address shows one moment; give it with --at");
  if (hasWindow && !isSiteView(by) && by !== "address") {
    throw new UserError(`--by ${by} covers the whole run; --at, --from and --to go with ${SITE_GROUPINGS.join(", ")}`);
  }
  if (inclusive && !canBeInclusive(by)) throw new UserError("--inclusive goes with --by function, line or module");
  const metrics = isSiteView(by) ? sortable(by, hasWindow ? WINDOW_METRICS : RUN_METRICS) : SORTABLE[by];
  if (sort !== undefined && !metrics.includes(sort)) {
    throw new UserError(`this table cannot be sorted by ${JSON.stringify(sort)}; choose from ${metrics.join(", ")}`);
  }
}

function sortable(by: SiteGrouping, metrics: MetricTable): string[] {
  const names = Object.keys(metrics).filter((name) => metrics[name]!.unit !== "flag");
  return by === "process" || by === "device" ? ["peakBytes", ...names] : names;
}
