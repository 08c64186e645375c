import type { JSX } from "preact";
import type { Binding, NumaThread } from "../../../../analysis/numa/threads.ts";
import type { NumaGroup } from "../../../../analysis/numa/top.ts";
import { counted, formatCount, formatDuration } from "../../../../analysis/units.ts";
import { nodeOf, policyOf } from "../../../../report/numa-names.ts";
import { threadKey } from "../../../queries/numa.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { type Run, useRun, useTimeQuestion } from "../../run.ts";
import { go, link, state } from "../../store.ts";
import {
  ALLOCATION_COLUMN,
  accessesTitle,
  Classes,
  figureColumns,
  LINE_COLUMN,
  type Numa,
  tagged,
  WithNuma,
} from "./common.tsx";

const BINDING: Column<NumaThread | Binding>[] = [
  { title: "CPUs", value: ({ cpus }) => cpus },
  { title: "Node", value: nodeOf },
  { title: "Memory policy", value: policyOf },
];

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
  const figures = figureColumns<NumaGroup>(numa);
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
      <TableCard<Binding>
        title="Changes of binding and memory policy"
        rows={bindings}
        first={8}
        columns={[
          { title: "Time", unit: "ns", value: ({ timeNs }) => Math.max(timeNs - run.originNs, 0) },
          { title: "Change", wide: true, value: ({ change }) => change },
          ...BINDING,
          figureColumn("Range", "bytes", "bytes"),
        ]}
      />
      <TableCard<NumaGroup>
        title={tagged(numa, "Its busiest lines")}
        rows={lines}
        columns={[LINE_COLUMN, ...figures]}
      />
      <TableCard<NumaGroup>
        title={tagged(numa, "The allocations that it used most")}
        rows={allocations}
        columns={[ALLOCATION_COLUMN, ...figures]}
      />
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
        columns={[
          {
            title: "Thread",
            wide: true,
            value: (row) => threadName(run, row),
            cell: (row) => <a href={link({ thread: threadKey(row) })}>{threadName(run, row)}</a>,
          },
          {
            title: "Lifetime",
            savedAs: "Lifetime (ns)",
            value: (row) => row.endNs - row.startNs,
            cell: (row) => <Lifetime thread={row} />,
          },
          ...BINDING,
          ...figureColumns<NumaThread>(numa).map((column) => ({ ...column, bar: false })),
        ]}
      />
      {chosen && <Details numa={numa} thread={chosen} />}
    </>
  );
}

export function NumaThreadsPage(): JSX.Element {
  return <WithNuma title="Thread placement">{(numa) => <Threads numa={numa} />}</WithNuma>;
}
