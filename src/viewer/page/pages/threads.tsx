import type { JSX } from "preact";
import { metric, type Column as ViewColumn } from "../../../analysis/views/column.ts";
import { HOST_VIEWS } from "../../../analysis/views/host.ts";
import { columnsOf } from "../../../analysis/views/view.ts";
import { SPACE } from "../../../profile/spaces.ts";
import type { StackFrame, Thread } from "../../queries/details.ts";
import { useAnswer } from "../client.ts";
import { Pending, Prose } from "../parts/card.tsx";
import { type Column, TableCard } from "../parts/table.tsx";
import { describeSums, useFollowsTime } from "../parts/time-bar.tsx";
import { ViewCard, viewColumns } from "../parts/view.tsx";
import { useRun, useTimeQuestion } from "../run.ts";

/** What stands in, for a chosen time, for the figures that only the whole run has. */
const IN_CHOSEN_TIME = new Map<string, ViewColumn>([
  ["atPeakBytes", metric("liveBytes", { bar: true })],
  ["leakedBytes", metric("freedBytes")],
]);
const SO_FAR = { title: "Deepest so far", help: "Its deepest stack from its start to the end of the chosen time" };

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
  const { estimated } = reply.answer;
  const usual = columnsOf(HOST_VIEWS.thread, { rows: [] });
  const chosen = usual.map((column) => IN_CHOSEN_TIME.get(column.key) ?? column);
  const custom = { allocatorNs: onHost && {}, stackBytes: onHost && (isChosen ? SO_FAR : {}) };
  const columns = viewColumns(run, isChosen ? chosen : usual, rows, { estimated, custom });
  const when = isChosen ? describeSums(run) : "Whole run";
  return (
    <>
      <TableCard<Thread>
        title="Threads"
        help={`${when}. ${HOST_VIEWS.thread.help}`}
        empty={
          isChosen
            ? [`No thread held or allocated anything in ${run.space} then`, "Choose another time above."]
            : ["No thread was recorded", "`tidemark run` records every thread. Other tools' files may lack them."]
        }
        rows={rows}
        columns={columns}
      />
      <TableCard<Thread>
        title="Calls by function"
        help={`${when}. For the heap and for mappings`}
        rows={onHost ? rows.filter(({ calls }) => Object.keys(calls).length > 0) : []}
        columns={[
          ...columns.filter(({ unit }) => !unit),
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
  const thread = { value: (row: StackFrame) => `${row.thread} ${row.name}`, cell: undefined };
  const reachedBy: Column<StackFrame> = {
    title: "Reached by",
    unit: "ns",
    value: ({ reachedNs = 0 }) => reachedNs - run.originNs,
  };
  const largest = viewColumns<StackFrame>(run, columnsOf(HOST_VIEWS["stack-use"], { rows: [] }), threads, {
    custom: {
      thread,
      function: { title: "Largest function" },
      bytes: { title: "Its frames", bar: false },
      stackBytes: { title: "Deepest stack", bar: true, ...(isChosen && SO_FAR) },
    },
  });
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
        columns={[...largest, isChosen && reachedBy]}
      />
      <ViewCard by="stack-use" title="Functions in those stacks" rows={frames} custom={{ thread }} first={15} />
    </>
  );
}
