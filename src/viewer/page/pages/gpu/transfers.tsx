import type { JSX } from "preact";
import type { CopyPattern } from "../../../../analysis/gpu/copy-patterns.ts";
import type { ManagedBlock } from "../../../../analysis/gpu/managed.ts";
import type { Direction, Transfers } from "../../../../analysis/gpu/transfers.ts";
import { hasWindow } from "../../../metrics.ts";
import { useAnswer } from "../../client.ts";
import { Pending } from "../../parts/card.tsx";
import { placeColumn } from "../../parts/place.tsx";
import { type Column, figureColumn, TableCard } from "../../parts/table.tsx";
import { useTimeQuestion } from "../../run.ts";
import { Bandwidth, directionName } from "./bandwidth.tsx";
import { InChosenTime, NoGpuData, rateColumn } from "./common.tsx";

const DIRECTION: Column<Transfers> = { title: "Direction", value: ({ direction }) => directionName(direction) };

const FIGURES: Column<Transfers>[] = [
  figureColumn<Transfers>("Time", "timeNs", "ns", { bar: true }),
  figureColumn<Transfers>("Copies", "count", "count"),
  figureColumn<Transfers>("Moved", "bytes", "bytes"),
  rateColumn(({ bytesPerSecond }) => bytesPerSecond),
  figureColumn<Transfers>("Efficiency", "efficiency", "share", {
    help: "The share of the link's limit that they reached",
  }),
];

export function TransfersPage(): JSX.Element {
  const reply = useAnswer("transfers", useTimeQuestion());
  if (reply.answer === undefined) return <Pending reply={reply} />;
  if (reply.answer === null) return <NoGpuData title="Transfers" />;
  const { directions, limitNote, bySize, byLine, byRange, patterns, managed } = reply.answer;
  const classes = bySize.filter(({ meanSize, bytesPerSecond }) => meanSize > 0 && bytesPerSecond);
  return (
    <>
      <InChosenTime title="Transfers" kinds={["h2d", "d2h", "copy", "memset"]} />
      <TableCard<Direction>
        title="Directions"
        help={limitNote}
        empty={[hasWindow(reply.asked) ? "No copy began then" : "The program made no copy"]}
        rows={directions}
        columns={[
          { ...DIRECTION, wide: true },
          ...FIGURES,
          figureColumn("Overlapped", "overlapShare", "share", {
            help: "The share of their time in which a kernel or another copy ran too",
          }),
          figureColumn("By kernels", "kernelOverlapShare", "share", {
            help: "The share of their time in which a kernel ran too",
          }),
        ]}
      />
      {classes.length > 0 && <Bandwidth classes={classes} />}
      <TableCard
        title="Copies by line"
        rows={byLine}
        first={10}
        columns={[
          placeColumn<(typeof byLine)[number]>(),
          DIRECTION,
          ...FIGURES,
          figureColumn<Transfers>("Mean size", "meanSize", "bytes"),
        ]}
      />
      <TableCard<(typeof byRange)[number]>
        title="Copies by NVTX range"
        rows={byRange.some(({ range }) => range !== null) ? byRange : []}
        first={10}
        columns={[{ title: "Range", wide: true, value: ({ range }) => range ?? "(none)" }, DIRECTION, ...FIGURES]}
      />
      <TableCard<CopyPattern>
        title="Copies by block"
        rows={patterns}
        first={10}
        columns={[
          placeColumn("Allocated at"),
          { title: "Space", value: ({ space }) => space },
          { title: "Pattern", value: ({ pattern }) => pattern },
          figureColumn("Moved", "bytes", "bytes", { bar: true }),
          figureColumn("Size", "size", "bytes"),
          figureColumn("Copies", "count", "count"),
          figureColumn("Repeats", "reuseShare", "share", {
            help: "Copies of the same part of the block as an earlier one",
          }),
          figureColumn("Again after", "reuseNs", "ns", { help: "The median time since that earlier copy" }),
        ]}
      />
      <TableCard<ManagedBlock>
        title="Unified memory"
        rows={managed}
        first={10}
        columns={[
          placeColumn("Allocated at"),
          figureColumn("Migrated", "bytes", "bytes", { bar: true }),
          figureColumn("Size", "size", "bytes"),
          figureColumn("To device", "h2dBytes", "bytes"),
          figureColumn("To host", "d2hBytes", "bytes"),
          figureColumn("Time", "timeNs", "ns"),
          figureColumn("GPU faults", "gpuFaults", "count"),
          figureColumn("CPU faults", "cpuFaults", "count"),
        ]}
      />
    </>
  );
}
