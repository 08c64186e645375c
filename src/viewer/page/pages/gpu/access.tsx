import type { JSX } from "preact";
import type { BlockUse } from "../../../../analysis/access/blocks.ts";
import type { Allocation, LaunchTraffic, LineTraffic, Traffic } from "../../../../analysis/access/traffic.ts";
import { DOUBTS, formatPercent, formatTimes, plainKernel } from "../../../../analysis/access/views.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { PlaceLink, placeColumn } from "../../parts/place.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { NoGpuData } from "./common.tsx";
import { LivesCard } from "./lives.tsx";

const KERNEL: Column<Traffic> = {
  title: "Kernel",
  wide: true,
  value: ({ kernel }) => kernel,
  cell: ({ kernel }) => <span title={kernel}>{plainKernel(kernel)}</span>,
};

const KERNEL_LINE: Column<LineTraffic> = {
  title: "Kernel",
  wide: true,
  value: ({ kernel, kernelFile, kernelLine }) => `${plainKernel(kernel)} ${kernelFile}:${kernelLine}`,
  cell: (row) => (
    <PlaceLink place={{ function: row.kernel, file: row.kernelFile, line: row.kernelLine, module: null }} />
  ),
};

const ALLOCATION: Column<Allocation> = {
  ...placeColumn<Allocation>("Allocated in"),
  wide: false,
  cell: (row) => (row.space === null ? "No block" : <PlaceLink place={row} />),
};

const TRAFFIC: Column<Traffic>[] = [
  figureColumn("Read", "readBytes", "bytes"),
  figureColumn("Written", "writtenBytes", "bytes"),
  figureColumn("Moved", "movedBytes", "bytes", { help: "The 32-byte sectors that the warps' requests reached" }),
  figureColumn("Efficiency", "efficiency", "share", {
    help: "Bytes asked for, over bytes moved",
    bar: true,
    cell: ({ efficiency }) => formatPercent(efficiency),
  }),
  { title: "Pattern", value: ({ pattern }) => pattern },
];

const REUSE = figureColumn<LaunchTraffic>("Reuse", "reuse", "ratio", {
  help: "Bytes read and written, over the distinct sectors of each launch",
  cell: ({ reuse }) => formatTimes(reuse),
});

export function AccessPage(): JSX.Element {
  const reply = useAnswer("access");
  if (reply.answer === undefined) return <Pending reply={reply} />;
  if (reply.answer === null) return <NoGpuData title="Kernels' accesses" flag="--trace kernel-access" />;
  const { lives, allocations, lines, kernels, blocks } = reply.answer;
  return (
    <>
      {lives.map((each) => (
        <LivesCard lives={each} />
      ))}
      <TableCard<LaunchTraffic & Allocation>
        title="Accesses by kernel and allocation"
        rows={allocations}
        columns={[KERNEL, ALLOCATION, ...TRAFFIC, REUSE]}
      />
      <TableCard<LineTraffic>
        title="Accesses by line"
        help="Of the kernels that were compiled with -lineinfo"
        rows={lines.filter(({ kernelLine }) => kernelLine !== null)}
        columns={[KERNEL_LINE, ALLOCATION, ...TRAFFIC]}
      />
      <TableCard<LaunchTraffic>
        title="Working sets"
        help="The distinct sectors of each kernel's largest launch"
        rows={kernels}
        columns={[
          KERNEL,
          figureColumn("Launches", "launches", "count"),
          figureColumn("Working set", "workingSetBytes", "bytes", { bar: true }),
          figureColumn("Of the L2 cache", "l2Share", "share", { cell: ({ l2Share }) => formatPercent(l2Share) }),
          REUSE,
        ]}
      />
      <TableCard<BlockUse>
        title="Touched, by allocating line"
        rows={blocks}
        columns={[
          placeColumn(),
          { title: "Space", value: ({ space }) => space },
          figureColumn("Blocks", "count", "count"),
          figureColumn("Allocated", "bytes", "bytes"),
          figureColumn("Touched", "touchedShare", "share", {
            bar: true,
            cell: (row) => formatPercent(row.touchedShare),
          }),
          figureColumn("Uses", "useCount", "count"),
          blocks.some(({ doubt }) => doubt) && {
            title: "Doubt",
            value: ({ doubt }) => doubt,
            cell: ({ doubt }) => doubt && <span title={`Not judged, since ${DOUBTS[doubt] ?? doubt}`}>{doubt}</span>,
          },
        ]}
      />
    </>
  );
}
