import { NUMA_METRICS, type NumaMetricName } from "../../analysis/numa/metrics.ts";
import type { Place } from "../../analysis/sites.ts";
import type { TopRow } from "../../analysis/top.ts";
import type { TopQuestion } from "../../analysis/top-question.ts";
import { formatBytes, formatDuration } from "../../analysis/units.ts";
import { figure } from "../figures.ts";
import { functionName, shortPath, whereIs } from "../names.ts";
import { inWords, nodeOf, OUTSIDE, policyOf } from "../numa-names.ts";
import type { Column } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { type Columns, type Context, label, pid, place, text } from "./columns.ts";

const TITLES: Partial<Record<NumaMetricName, string>> = {
  crossNodeAccesses: "cross-node",
  remoteShare: "share",
  firstTouchBytes: "first touched",
  unpinnedFirstTouchBytes: "touched unpinned",
  hugeFirstTouchBytes: "in huge pages",
};

function metric(key: NumaMetricName, { top, terminal }: Context): Column<TopRow> {
  const { unit } = NUMA_METRICS[key];
  const words = inWords(key.replace(/Accesses$/, ""));
  return {
    title: key === "accesses" && !top.rows[0]?.exact ? "samples" : (TITLES[key] ?? words),
    cell: (row) => figure(unit, row[key], unit === "bytes" && row.touchesEstimated),
    paint: key === top.sort ? terminal.bold : undefined,
  };
}

export function allocationColumns(terminal: Terminal): Columns {
  const where = (at: unknown): string => (at ? whereIs(terminal, at as Place) || functionName(at as Place) : "");
  return [
    { title: "allocated in", cell: (row) => functionName(row as unknown as Place) || OUTSIDE, text: "start" },
    { title: "where", cell: (row) => whereIs(terminal, row as unknown as Place), text: "end", paint: terminal.dim },
    { title: "first touched at", cell: (row) => where(row.firstTouch), text: "end", paint: terminal.dim },
  ];
}

function bindingColumns(context: Context): Columns {
  return [
    { title: "time", cell: (row) => formatDuration(Math.max((row.timeNs as number) - context.originNs, 0)) },
    ...pid(context),
    label("thread"),
    text("change"),
    text("cpus", "CPUs"),
    { title: "node", cell: nodeOf },
    { title: "memory policy", cell: policyOf, text: "start" },
    { title: "range", cell: (row) => (row.bytes === null ? "" : formatBytes(row.bytes as number)) },
  ];
}

export function numaTitle({ by }: TopQuestion, rows: TopRow[]): string {
  const subject = by === "binding" ? "Threads' bindings and memory policies" : `NUMA by ${by}`;
  return rows[0]?.simulated ? `${subject}, simulated` : subject;
}

export function numaColumns({ by }: TopQuestion, context: Context): Columns {
  if (by === "binding") return bindingColumns(context);
  const { terminal, top } = context;
  const usual: NumaMetricName[] = ["crossNodeAccesses", "accesses", "remoteShare", "firstTouchBytes"];
  const keys = [...new Set([top.sort as NumaMetricName, ...usual])];
  const labels: Record<string, Columns> = {
    allocation: allocationColumns(terminal),
    instruction: [
      { title: "address", cell: (row) => (typeof row.address === "number" ? `0x${row.address.toString(16)}` : "") },
      text("instruction"),
      ...place(context),
    ],
    module: [
      { title: "binary", cell: (row) => shortPath(terminal, String(row.module ?? "(interpreted)")), text: "end" },
    ],
    process: [label("rank"), label("pid"), text("host"), text("command")],
    thread: [...pid(context), { title: "thread", cell: (row) => `${row.thread} ${row.name}`, text: "whole" }],
  };
  return [...keys.map((key) => metric(key, context)), ...(labels[by] ?? place(context))];
}
