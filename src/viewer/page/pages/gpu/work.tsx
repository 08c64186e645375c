import type { JSX } from "preact";
import type { Graph } from "../../../../analysis/gpu/graphs.ts";
import type { Timed } from "../../../../analysis/gpu/scope.ts";
import type { Stream } from "../../../../analysis/gpu/streams.ts";
import type { Call, Kernel, LibraryCall } from "../../../../analysis/gpu/work.ts";
import { hasWindow } from "../../../metrics.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { placeColumn } from "../../parts/place.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { useRun, useTimeQuestion } from "../../run.ts";
import { InChosenTime, NoGpuData, nameColumn, ownerName } from "./common.tsx";

const TIMED: Column<Timed>[] = [
  figureColumn<Timed>("Time", "timeNs", "ns", { bar: true }),
  figureColumn<Timed>("Count", "count", "count"),
  figureColumn<Timed>("Mean", "meanNs", "ns"),
];

const dimensions = (sizes: number[]): string => sizes.join("×").replace(/(?:×1)+$/, "");

export function WorkPage(): JSX.Element {
  const run = useRun();
  const reply = useAnswer("work", useTimeQuestion());
  if (reply.answer === undefined) return <Pending reply={reply} />;
  if (reply.answer === null) return <NoGpuData title="Kernels and calls" />;
  const { kernels, calls, libraryCalls, streams, graphs } = reply.answer;
  return (
    <>
      <InChosenTime title="Kernels and calls" kinds={["kernel", "call"]} />
      <TableCard<Kernel>
        title="Kernels"
        help="The launch and its resources are those of the longest run"
        empty={[hasWindow(reply.asked) ? "No kernel began then" : "No kernel ran"]}
        rows={kernels}
        first={10}
        columns={[
          nameColumn("Kernel"),
          ...TIMED,
          {
            title: "Launch",
            value: ({ grid, block }) =>
              grid &&
              block &&
              `${dimensions(grid)} block${dimensions(grid) === "1" ? "" : "s"} of ${dimensions(block)}`,
          },
          figureColumn("Registers", "registers", "count"),
          figureColumn("Shared", "sharedBytes", "bytes"),
          figureColumn("Local", "localBytes", "bytes"),
        ]}
      />
      <TableCard<Stream>
        title="Streams"
        rows={streams}
        first={8}
        columns={[
          { title: "Stream", wide: true, value: (row) => `${row.name ?? row.stream} · ${ownerName(run, row)}` },
          { title: "Kind", value: ({ kind }) => kind },
          figureColumn("Busy", "utilisation", "share", {
            bar: true,
            help: "The share of its GPU's time in which it ran something",
          }),
          figureColumn("Kernels", "kernelCount", "count"),
          figureColumn("In kernels", "kernelNs", "ns"),
          figureColumn("Copies", "copyCount", "count"),
          figureColumn("In copies", "copyNs", "ns"),
        ]}
      />
      <TableCard<Call>
        title="CUDA calls"
        help={`The host's time${hasWindow(reply.asked) ? ", in the calls that were logged one by one" : ""}`}
        rows={calls}
        first={10}
        columns={[nameColumn("Call"), { title: "Kind", value: ({ kind }) => kind }, ...TIMED]}
      />
      <TableCard<LibraryCall>
        title="Library calls"
        rows={libraryCalls}
        first={10}
        columns={[
          nameColumn("Call"),
          ...TIMED,
          figureColumn("Kernels", "kernelCount", "count"),
          figureColumn("In kernels", "kernelNs", "ns"),
          figureColumn("Allocated", "allocatedBytes", "bytes"),
        ]}
      />
      <TableCard<Graph>
        title="Graphs"
        rows={hasWindow(reply.asked) ? graphs.filter(({ count }) => count > 0) : graphs}
        first={10}
        columns={[
          placeColumn("Instantiated at"),
          figureColumn("GPU time", "timeNs", "ns", { bar: true }),
          figureColumn("Launches", "count", "count"),
          figureColumn("In launches", "launchNs", "ns"),
          figureColumn("Nodes", "nodeCount", "count"),
        ]}
      />
    </>
  );
}
