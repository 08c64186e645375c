import type { JSX } from "preact";
import { METRICS } from "../../../analysis/metrics.ts";
import { formatBytes } from "../../../analysis/units.ts";
import { SPACE } from "../../../profile/spaces.ts";
import { figure } from "../../../report/figures.ts";
import type { StackFrame, Thread } from "../../queries/details.ts";
import { useAnswer } from "../client.ts";
import { Pending, Prose } from "../parts/card.tsx";
import { placeColumn } from "../parts/place.tsx";
import { type Column, figureColumn, TableCard } from "../parts/table.tsx";
import { describeSums, useFollowsTime } from "../parts/time-bar.tsx";
import { metricLabel, type Run, useRun, useTimeQuestion } from "../run.ts";

type OfThread = Pick<Thread, "pid" | "thread" | "name" | "stackBytes" | "stackExact">;

function threadColumn({ processes }: Run): Column<OfThread> {
  const process = (pid: number): string => (processes.some((each) => each.pid !== pid) ? ` · pid ${pid}` : "");
  return { title: "Thread", value: ({ thread, name, pid }) => `${thread} · ${name}${process(pid)}` };
}

function deepestColumn(isChosen: boolean): Column<OfThread> {
  return {
    title: isChosen ? "Deepest so far" : "Deepest stack",
    help: isChosen ? "Its deepest stack from its start to the end of the chosen time" : undefined,
    unit: "bytes",
    value: ({ stackBytes }) => stackBytes || null,
    cell: ({ stackBytes, stackExact }) => (stackBytes === 0 ? "-" : (stackExact ? "" : "≥ ") + formatBytes(stackBytes)),
  };
}

export function ThreadsPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("threads", useTimeQuestion());
  const isChosen = useFollowsTime(reply, "threads");
  if (!reply.answer) return <Pending reply={reply} />;
  // Calls, their time and the depth of stacks are measured in the host's allocator only.
  const onHost = SPACE[run.space].fromSystem ?? false;
  const rows = reply.answer.threads.filter(
    ({ count, freedCount, liveBytes }) => run.space === "heap" || count > 0 || freedCount > 0 || liveBytes,
  );
  const totals = new Map<string, number>();
  for (const { calls } of rows)
    for (const [name, count] of Object.entries(calls)) totals.set(name, (totals.get(name) ?? 0) + count);
  const functions = [...totals].sort((a, b) => b[1] - a[1]).map(([name]) => name);
  const thread = { ...threadColumn(run), wide: true };
  const when = isChosen ? describeSums(run) : "Whole run";
  return (
    <>
      <TableCard<Thread>
        title="Threads"
        help={`${when}. A block counts for the thread that allocated it`}
        empty={
          isChosen
            ? [`No thread held or allocated anything in ${run.space} then`, "Choose another time above."]
            : ["No thread was recorded", "`tidemark run` records every thread. Other tools' files may lack them."]
        }
        rows={rows}
        estimated={reply.answer.estimated}
        columns={[
          thread,
          { title: "Tid", value: ({ tid }) => tid },
          isChosen
            ? figureColumn("Live", "liveBytes", "bytes", { bar: true, help: METRICS.liveBytes!.menu![1] })
            : figureColumn("At the peak", "atPeakBytes", "bytes", { bar: true }),
          figureColumn("Allocations", "count", "count", { bar: true }),
          figureColumn("Allocated", "bytes", "bytes"),
          isChosen
            ? figureColumn("Freed", "freedBytes", "bytes")
            : figureColumn(metricLabel(run, "leakedBytes"), "leakedBytes", "bytes"),
          onHost &&
            figureColumn("In the allocator", "allocatorNs", "ns", {
              help: "Estimated from a sample of calls. A dash: none was timed",
              cell: (row) => figure("ns", row.allocatorNs || null, true),
            }),
          onHost && deepestColumn(isChosen),
        ]}
      />
      <TableCard<Thread>
        title="Calls by function"
        help={`${when}. For the heap and for mappings`}
        rows={onHost ? rows.filter(({ calls }) => Object.keys(calls).length > 0) : []}
        columns={[
          thread,
          ...functions.map(
            (name): Column<Thread> => ({ title: name, unit: "count", value: ({ calls }) => calls[name] }),
          ),
        ]}
      />
    </>
  );
}

export function StackUsePage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("stackUse", useTimeQuestion());
  const isChosen = useFollowsTime(reply, "stacks");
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
      <TableCard<StackFrame>
        title="Deepest stack of each thread"
        help={
          isChosen
            ? "From each thread's start to the end of the chosen time, since a stack keeps the pages that it has touched"
            : undefined
        }
        empty={
          isChosen
            ? ["No thread had been measured by then", "Choose a later time above."]
            : ["No stack use was recorded", "`tidemark run --trace stack` measures it."]
        }
        rows={threads.sort((a, b) => b.stackBytes - a.stackBytes)}
        first={10}
        columns={[
          threadColumn(run),
          placeColumn("Largest function"),
          figureColumn("Its frames", "bytes", "bytes"),
          { ...deepestColumn(isChosen), bar: true },
          isChosen && { title: "Reached by", unit: "ns", value: ({ reachedNs = 0 }) => reachedNs - run.originNs },
        ]}
      />
      <TableCard<StackFrame>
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
