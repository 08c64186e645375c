import type { JSX } from "preact";
import type { NumaThread } from "../../../../analysis/numa/threads.ts";
import { counted, formatCount, formatDuration } from "../../../../analysis/units.ts";
import { numaThreadColumns } from "../../../../analysis/views/numa.ts";
import { threadKey } from "../../../queries/numa.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { figureColumn, TableCard } from "../../parts/table.tsx";
import { ViewCard } from "../../parts/view.tsx";
import { type Run, useRun, useTimeQuestion } from "../../run.ts";
import { go, link, state } from "../../store.ts";
import { accessesTitle, Classes, GroupCard, type Numa, numaColumns, tagged, WithNuma } from "./common.tsx";

function threadName({ processes }: Run, { thread, name, pid }: NumaThread): string {
  return `${thread} · ${name}${processes.some((each) => each.pid !== pid) ? ` · pid ${pid}` : ""}`;
}

function Lifetime({ thread }: { thread: NumaThread }): JSX.Element {
  const { startNs, endNs, originNs } = useRun();
  const percent = (ns: number): string => `${(100 * ns) / (endNs - startNs)}%`;
  const title = [thread.startNs, thread.endNs].map((ns) => formatDuration(Math.max(ns - originNs, 0))).join(" to ");
  return (
    <span class="bar lifetime" title={title}>
      <span style={{ marginLeft: percent(thread.startNs - startNs), width: percent(thread.endNs - thread.startNs) }} />
    </span>
  );
}

function Details({ numa, thread }: { numa: Numa; thread: NumaThread }): JSX.Element {
  const run = useRun();
  const reply = useAnswer("numaThread", { ...useTimeQuestion(), thread: threadKey(thread) });
  if (!reply.answer) return <Pending reply={reply} />;
  const { bindings, lines, allocations, nodes } = reply.answer;
  return (
    <>
      <h2 class="section">Thread {threadName(run, thread)}</h2>
      <div class="pair">
        <Classes numa={numa} figures={thread} />
        <TableCard<(typeof nodes)[number]>
          title={tagged(numa, "Nodes that it reached")}
          rows={nodes.toSorted((a, b) => a.node - b.node)}
          columns={[
            { title: "Node", wide: true, value: ({ node }) => node },
            figureColumn(accessesTitle(numa), "accesses", "count", { bar: true }),
          ]}
        />
      </div>
      <ViewCard
        by="binding"
        title="Changes of binding and memory policy"
        rows={bindings}
        custom={{ pid: false, thread: false }}
      />
      <GroupCard numa={numa} by="line" title="Its busiest lines" rows={lines} />
      <GroupCard numa={numa} by="allocation" title="The allocations that it used most" rows={allocations} />
    </>
  );
}

function Threads({ numa }: { numa: Numa }): JSX.Element {
  const run = useRun();
  const { threads, threadCount } = numa;
  const chosen =
    threads.find((each) => threadKey(each) === state.value.thread) ??
    threads.toSorted((a, b) => b.crossNodeAccesses - a.crossNodeAccesses)[0];
  const some = threadCount > threads.length ? `The first ${formatCount(threads.length)} of ` : "";
  return (
    <>
      <TableCard<NumaThread>
        title={tagged(numa, "Threads")}
        help={`${some}${counted(threadCount, "thread")}, with the binding that each had last. Choose one for its details`}
        rows={threads}
        first={8}
        rowClass={(row) => (row === chosen ? "pickable chosen" : "pickable")}
        onChoose={(row) => go({ thread: threadKey(row) })}
        columns={numaColumns(run, numaThreadColumns(numa.exact), threads, {
          thread: { cell: (row) => <a href={link({ thread: threadKey(row) })}>{threadName(run, row)}</a> },
          pid: false,
          startNs: false,
          endNs: {
            title: "Lifetime",
            value: (row) => row.endNs - row.startNs,
            cell: (row) => <Lifetime thread={row} />,
          },
        })}
      />
      {chosen && <Details numa={numa} thread={chosen} />}
    </>
  );
}

export function NumaThreadsPage(): JSX.Element {
  return <WithNuma title="Thread placement">{(numa) => <Threads numa={numa} />}</WithNuma>;
}
