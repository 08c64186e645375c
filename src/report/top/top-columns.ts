import { isAccessView } from "../../analysis/access/views.ts";
import { isGpuView } from "../../analysis/gpu/views.ts";
import { METRICS } from "../../analysis/metrics.ts";
import { isNumaQuestion, isNumaView } from "../../analysis/numa/views.ts";
import type { TopRow } from "../../analysis/top.ts";
import { isSiteView, type OtherView, type TopQuestion } from "../../analysis/top-question.ts";
import { formatBytes, formatCount, formatDuration } from "../../analysis/units.ts";
import { bar } from "../chart.ts";
import { figure } from "../figures.ts";
import { shortPath } from "../names.ts";
import type { Column } from "../table.ts";
import { ACCESS_COLUMNS } from "./access-columns.ts";
import { type Columns, type Context, label, number, pid, place, text } from "./columns.ts";
import { GPU_COLUMNS } from "./gpu-columns.ts";
import { numaColumns } from "./numa-columns.ts";

/** "meanLifetimeNs" becomes "mean lifetime". */
function titleOf(metric: string): string {
  const inWords = metric.replace(/Ns$/, "").replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return METRICS[metric]?.heading ?? inWords;
}

const moment = (key: string, title: string, { originNs }: Context): Column<TopRow> => ({
  title,
  cell: (row) => formatDuration(Math.max((row[key] as number) - originNs, 0)),
});

function metric(key: string, context: Context): Column<TopRow> {
  if (key === "firstNs" || key === "lastNs") return moment(key, titleOf(key), context);
  const isBound = (row: TopRow): boolean => key === "ownPeakBytes" && !row.ownPeakExact;
  return {
    title: key === "leakedBytes" ? context.unfreed : key === "peakBytes" ? "peak" : titleOf(key),
    cell: (row) => (isBound(row) ? "≤" : "") + figure(METRICS[key]?.unit ?? "bytes", row[key], context.estimated),
    paint: key === context.top.sort ? context.terminal.bold : undefined,
  };
}

function bars(key: string, { top, terminal }: Context): Column<TopRow> {
  const most = top.rows.reduce((best, row) => Math.max(best, row[key] as number), 1);
  return { title: "", cell: (row) => bar((row[key] as number) / most, 20), text: "whole", paint: terminal.accent };
}

function binary({ terminal }: Context): Column<TopRow> {
  return { title: "binary", cell: (row) => shortPath(terminal, String(row.module ?? "(interpreted)")), text: "end" };
}

const SIZE_CLASS = number("minSize", "size from", "bytes");
const atLeast = (row: TopRow): string => (row.stackExact ? "" : "≥") + formatBytes(row.stackBytes as number);

function calls(row: TopRow): string {
  const counts = Object.entries(row.calls as Record<string, number>);
  return counts.map(([name, count]) => `${name} ${formatCount(count)}`).join(", ");
}

const OTHER_COLUMNS: Record<OtherView, (context: Context) => Columns> = {
  thread: (context) => [
    ...["atPeakBytes", "count", "bytes", "leakedBytes"].map((key) => metric(key, context)),
    number("allocatorNs", "in allocator", "ns", true),
    { title: "stack", cell: atLeast },
    ...pid(context),
    { title: "thread", cell: (row) => `${row.thread} ${row.name}`, text: "whole" },
    { title: "calls", cell: calls, text: "start" },
  ],
  size: (context) => [
    { title: "size", cell: (row) => `${row.rounded ? "≥" : ""}${formatCount(row.size as number)} B` },
    metric("count", context),
    metric("bytes", context),
    bars("count", context),
  ],
  "size-class": (context) => [SIZE_CLASS, metric("count", context), metric("bytes", context), bars("count", context)],
  lifetime: (context) => [
    SIZE_CLASS,
    number("minLifetimeNs", "lived from", "ns"),
    number("maxLifetimeNs", "to", "ns"),
    number("count", "freed blocks", "count", context.estimated),
    bars("count", context),
  ],
  "size-over-time": (context) => [
    moment("startNs", "from", context),
    moment("endNs", "to", context),
    SIZE_CLASS,
    metric("count", context),
    bars("count", context),
  ],
  time: (context) => [
    moment("endNs", "until", context),
    metric("liveBytes", context),
    metric("liveCount", context),
    number("countPerSecond", "allocations/s", "count", context.estimated),
    number("bytesPerSecond", "allocated/s", "bytes", context.estimated),
    number("residentBytes", "resident", "bytes"),
    number("virtualBytes", "virtual", "bytes"),
    number("availableBytes", "available", "bytes"),
    bars("liveBytes", context),
  ],
  variable: (context) => [
    number("bytes", "bytes", "bytes"),
    { title: "kind", cell: (row) => (row.kind === "tls" ? `tls × ${row.copies}` : String(row.kind)), text: "whole" },
    text("name", "variable"),
    place(context)[1]!,
  ],
  binary: (context) => [
    number("bytes", "bytes", "bytes"),
    number("globalBytes", "global", "bytes"),
    number("constantBytes", "constant", "bytes"),
    number("tlsBytes", "tls each", "bytes"),
    number("threads", "threads", "count"),
    binary(context),
  ],
  "stack-use": (context) => [
    number("bytes", "bytes", "bytes"),
    { title: "of a stack of", cell: atLeast },
    ...pid(context),
    label("thread"),
    ...place(context),
  ],
};

export function topColumns(question: TopQuestion, context: Context): Columns {
  const { by, at } = question;
  if (isNumaView(by) || isNumaQuestion(question)) return numaColumns(question, context);
  if (isGpuView(by)) return GPU_COLUMNS[by](context);
  if (isAccessView(by)) return ACCESS_COLUMNS[by](context);
  if (!isSiteView(by)) return OTHER_COLUMNS[by](context);
  const hasOwnPeak = by === "process" || by === "device";
  const forMoment = at === "peak" ? ["liveBytes"] : ["liveBytes", "liveCount"];
  const forWindow = at === undefined ? ["count", "bytes", "freedBytes", "netBytes", "liveBytes"] : forMoment;
  const forRun = hasOwnPeak
    ? ["peakBytes", "count", "bytes", "leakedBytes"]
    : ["atPeakBytes", "peakShare", "count", "bytes", "leakedBytes", "ownPeakBytes"];
  const usual = context.top.window ? forWindow : forRun;
  const keys = usual.includes(context.top.sort!) ? usual : [context.top.sort!, ...usual.slice(0, 5)];
  const labels: Partial<Record<typeof by, Columns>> = {
    module: [binary(context)],
    process: [label("rank"), label("pid"), text("host"), text("command")],
    device: [text("host"), { title: "device", cell: (row) => String(row.device ?? "host") }],
    range: [{ title: "range", cell: (row) => String(row.range ?? "(none)"), text: "start" }],
  };
  return [...keys.map((key) => metric(key, context)), ...(labels[by] ?? place(context))];
}
