import { type AccessView, formatPercent, formatTimes, plainKernel } from "../../analysis/access/views.ts";
import type { Place } from "../../analysis/sites.ts";
import type { TopRow } from "../../analysis/top.ts";
import { formatDuration } from "../../analysis/units.ts";
import { functionName, shortPath, whereIs } from "../names.ts";
import type { Column } from "../table.ts";
import { bytes, type Columns, type Context, number, place, word } from "./columns.ts";

export const ACCESS_TITLES: Record<AccessView, string> = {
  access: "Accesses by kernel and allocation",
  "access-kernel": "Accesses by kernel",
  "access-line": "Accesses by the kernels' lines",
  "access-block": "What was touched of each line's blocks",
};

const percent = (key: string, title: string): Column<TopRow> => ({
  title,
  cell: (row) => formatPercent(row[key] as number | null),
});

const KERNEL: Column<TopRow> = { title: "kernel", cell: (row) => plainKernel(row.kernel as string), text: "start" };
const TRAFFIC = [
  bytes("readBytes", "read"),
  bytes("writtenBytes", "written"),
  percent("efficiency", "efficiency"),
  word("pattern"),
];
const REUSE = { title: "reuse", cell: ({ reuse }: TopRow) => formatTimes(reuse as number | null) };

function allocation({ terminal }: Context): Columns {
  const placeOf = (row: TopRow): Place => row as unknown as Place;
  return [
    { title: "allocated in", cell: (row) => (row.space ? functionName(placeOf(row)) : "(no block)"), text: "start" },
    {
      title: "where",
      cell: (row) => (row.space ? whereIs(terminal, placeOf(row)) : ""),
      text: "end",
      paint: terminal.dim,
    },
  ];
}

function moment(key: string, title: string, { originNs }: Context): Column<TopRow> {
  return { title, cell: (row) => (row[key] === null ? "-" : formatDuration((row[key] as number) - originNs)) };
}

export const ACCESS_COLUMNS: Record<AccessView, (context: Context) => Columns> = {
  access: (context) => [...TRAFFIC, REUSE, KERNEL, ...allocation(context)],
  "access-kernel": () => [
    number("launches", "launches", "count"),
    ...TRAFFIC,
    REUSE,
    bytes("workingSetBytes", "working set"),
    percent("l2Share", "of L2"),
    KERNEL,
  ],
  "access-line": (context) => [
    ...TRAFFIC,
    KERNEL,
    {
      title: "line",
      cell: ({ kernelFile, kernelLine }) =>
        kernelFile ? `${shortPath(context.terminal, kernelFile as string)}:${kernelLine}` : "",
      text: "end",
    },
    allocation(context)[0]!,
  ],
  "access-block": (context) => [
    bytes("bytes", "allocated"),
    number("count", "blocks", "count"),
    percent("touchedShare", "touched"),
    number("useCount", "uses", "count"),
    moment("firstUseNs", "first use", context),
    moment("lastUseNs", "last use", context),
    word("space"),
    word("doubt"),
    ...place(context),
  ],
};
