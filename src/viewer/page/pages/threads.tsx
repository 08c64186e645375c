import type { JSX } from "preact";
import type { StackFrameRow } from "../../../analysis/stack-use.ts";
import type { ThreadRow } from "../../../analysis/threads.ts";
import { formatBytes } from "../../../analysis/units.ts";
import { figure } from "../../../report/figures.ts";
import { useAnswer } from "../client.ts";
import { Pending, Prose } from "../parts/card.tsx";
import { placeColumn } from "../parts/place.tsx";
import { type Column, figureColumn, TableCard } from "../parts/table.tsx";
import { metricLabel, type Run, useRun } from "../run.ts";
import { meetsChosenTime } from "./resizes.tsx";

type OfThread = Pick<ThreadRow, "pid" | "thread" | "name" | "stackBytes" | "stackExact">;

function threadColumn({ processes }: Run): Column<OfThread> {
  const process = (pid: number): string => (processes.some((each) => each.pid !== pid) ? ` · pid ${pid}` : "");
  return { title: "Thread", value: ({ thread, name, pid }) => `${thread} · ${name}${process(pid)}` };
}

const DEEPEST: Column<OfThread> = {
  title: "Deepest stack",
  unit: "bytes",
  value: ({ stackBytes }) => stackBytes,
  cell: ({ stackBytes, stackExact }) => (stackExact ? "" : "≥ ") + formatBytes(stackBytes),
};

export function ThreadsPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("threads", { space: run.space });
  if (!reply.answer) return <Pending reply={reply} />;
  const rows = reply.answer.threads.filter(({ startNs, endNs }) => meetsChosenTime(run, startNs, endNs ?? run.endNs));
  const totals = new Map<string, number>();
  for (const { calls } of rows)
    for (const [name, count] of Object.entries(calls)) totals.set(name, (totals.get(name) ?? 0) + count);
  const functions = [...totals].sort((a, b) => b[1] - a[1]).map(([name]) => name);
  const thread = { ...threadColumn(run), wide: true };
  return (
    <>
      <TableCard<ThreadRow>
        title="Threads"
        help="Whole run. A block counts for the thread that allocated it"
        empty={["No thread was recorded then", "`tidemark run --trace heap` records every thread."]}
        rows={rows}
        estimated={reply.answer.estimated}
        columns={[
          thread,
          { title: "Tid", value: ({ tid }) => tid },
          figureColumn("At the peak", "atPeakBytes", "bytes", { bar: true }),
          figureColumn("Allocations", "count", "count", { bar: true }),
          figureColumn("Allocated", "bytes", "bytes"),
          figureColumn(metricLabel(run, "leakedBytes"), "leakedBytes", "bytes"),
          figureColumn("In the allocator", "allocatorNs", "ns", {
            help: "Estimated from a sample of calls",
            cell: (row) => figure("ns", row.allocatorNs, true),
          }),
          DEEPEST,
        ]}
      />
      <TableCard<ThreadRow>
        title="Calls by function"
        help="In all spaces"
        rows={rows.filter(({ calls }) => Object.keys(calls).length > 0)}
        columns={[
          { ...thread, wide: false },
          ...functions.map(
            (name): Column<ThreadRow> => ({ title: name, unit: "count", value: ({ calls }) => calls[name] }),
          ),
        ]}
      />
    </>
  );
}

export function StackUsePage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("stackUse");
  const frames = reply.answer;
  if (!frames) return <Pending reply={reply} />;
  // Frames come largest first, so each thread is shown with its largest.
  const threads = [
    ...new Map(frames.toReversed().map((row) => [`${row.host} ${row.pid} ${row.thread}`, row])).values(),
  ];
  return (
    <>
      {frames.some(({ stackExact }) => !stackExact) && (
        <div class="notice">
          <Prose text="These are the deepest stacks that allocated, and so lower bounds. `tidemark run --trace stack` measures the deepest of all." />
        </div>
      )}
      <TableCard<StackFrameRow>
        title="Deepest stack of each thread"
        empty={["No stack use was recorded", "`tidemark run --trace stack` measures it."]}
        rows={threads.sort((a, b) => b.stackBytes - a.stackBytes)}
        first={10}
        columns={[
          threadColumn(run),
          placeColumn("Largest function"),
          figureColumn("Its frames", "bytes", "bytes"),
          { ...DEEPEST, bar: true },
        ]}
      />
      <TableCard<StackFrameRow>
        title="Functions in those stacks"
        help="All the recursive calls of a function count together"
        rows={frames}
        columns={[
          placeColumn("Function"),
          threadColumn(run),
          figureColumn("Frames", "bytes", "bytes", { bar: true }),
          { title: "Share of its stack", unit: "share", value: ({ bytes, stackBytes }) => bytes / stackBytes },
        ]}
      />
    </>
  );
}
