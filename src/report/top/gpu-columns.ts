import { plainName } from "../../analysis/function-name.ts";
import type { GpuView } from "../../analysis/gpu/views.ts";
import type { TopRow } from "../../analysis/top.ts";
import { formatRate } from "../../analysis/units.ts";
import type { Column } from "../table.ts";
import { bytes, type Columns, type Context, label, number, pid, place, text, word } from "./columns.ts";

export const GPU_TITLES: Record<GpuView, string> = {
  direction: "Copies by direction",
  transfer: "Copies by line",
  "transfer-range": "Copies by NVTX range",
  "transfer-size": "Copies by size",
  copy: "Copies with the same line, source, target and size",
  "copy-pattern": "How each block was copied",
  kernel: "Kernels",
  call: "The host's time in CUDA calls",
  "library-call": "Calls of cuBLAS and cuDNN",
  stream: "Streams",
  graph: "Executable graphs",
  "graph-node": "Graph nodes",
  migration: "Unified memory by block",
  "gpu-variable": "Variables of GPU code",
  address: "Address map",
};

const count = (key: string, title: string): Column<TopRow> => number(key, title, "count");
const time = (key: string, title: string): Column<TopRow> => number(key, title, "ns");

/** It is left out where every row has nothing to tell. */
const unlessZero = (key: string, column: Column<TopRow>): Column<TopRow> => ({
  ...column,
  cell: (row) => (row[key] ? column.cell(row) : ""),
});

const TIME = time("timeNs", "time");
const DIRECTION = word("direction", "way");
const HOST_KIND = word("hostKind", "host memory");
const RANGE = text("range");
const BANDWIDTH: Column<TopRow> = {
  title: "bandwidth",
  cell: ({ bytesPerSecond }) => (bytesPerSecond ? formatRate(bytesPerSecond as number) : "-"),
};
const TRANSFERS = [
  TIME,
  count("count", "copies"),
  bytes("bytes"),
  BANDWIDTH,
  number("efficiency", "efficiency", "share"),
];
const PAGEABLE = unlessZero("pageableBytes", bytes("pageableBytes", "pageable"));
const timed = (what: string): Columns => [
  TIME,
  number("timeShare", "share", "share"),
  count("count", what),
  time("meanNs", "mean"),
];

export const DIRECTION_COLUMNS = [DIRECTION, ...TRANSFERS, number("overlapShare", "overlapped", "share"), PAGEABLE];

const kernelName = (title: string): Column<TopRow> => ({
  title,
  cell: ({ name }) => plainName(String(name ?? "")),
  text: "start",
});

/** 128×4×1 is shown as 128×4. */
const dimensions = (key: string): Column<TopRow> => ({
  title: key,
  cell: (row) => ((row[key] as number[] | null) ?? []).join("×").replace(/(?:×1)+$/, ""),
});

export const GPU_COLUMNS: Record<GpuView, (context: Context) => Columns> = {
  direction: () => [
    ...DIRECTION_COLUMNS,
    count("smallCount", "small"),
    count("largeCount", "large"),
    count("repeatedCount", "repeated"),
  ],
  transfer: (context) => [...TRANSFERS, PAGEABLE, DIRECTION, ...place(context)],
  "transfer-range": () => [
    ...TRANSFERS,
    PAGEABLE,
    DIRECTION,
    { ...RANGE, cell: (row) => String(row.range ?? "(none)") },
  ],
  "transfer-size": () => [bytes("minSize", "size from"), ...TRANSFERS, DIRECTION, HOST_KIND],
  copy: (context) => [
    TIME,
    count("count", "copies"),
    bytes("size"),
    BANDWIDTH,
    time("meanIntervalNs", "every"),
    DIRECTION,
    HOST_KIND,
    ...place(context),
  ],
  "copy-pattern": (context) => [
    bytes("inBytes", "in"),
    bytes("outBytes", "out"),
    count("count", "copies"),
    word("pattern"),
    number("reuseShare", "again", "share"),
    time("reuseNs", "after"),
    bytes("size", "block"),
    word("space"),
    ...pid(context),
    ...place(context),
  ],
  kernel: () => [
    ...timed("launches"),
    time("maxNs", "longest"),
    dimensions("grid"),
    dimensions("block"),
    label("registers"),
    unlessZero("sharedBytes", bytes("sharedBytes", "shared")),
    unlessZero("localBytes", bytes("localBytes", "local")),
    kernelName("kernel"),
  ],
  call: () => [...timed("calls"), word("kind"), text("name", "call")],
  "library-call": () => [
    ...timed("calls"),
    count("kernelCount", "kernels"),
    time("kernelNs", "in kernels"),
    unlessZero("copiedBytes", bytes("copiedBytes", "copied")),
    unlessZero("allocatedBytes", bytes("allocatedBytes", "allocated")),
    text("name", "call"),
  ],
  stream: (context) => [
    TIME,
    number("utilisation", "busy", "share"),
    count("kernelCount", "kernels"),
    time("kernelNs", "in kernels"),
    count("copyCount", "copies"),
    time("copyNs", "in copies"),
    ...pid(context),
    label("device"),
    label("stream"),
    word("kind"),
    text("name"),
  ],
  graph: (context) => [
    TIME,
    count("count", "launches"),
    time("launchNs", "launching"),
    count("nodeCount", "nodes"),
    count("kernelCount", "kernels"),
    count("copyCount", "copies"),
    count("memsetCount", "memsets"),
    ...pid(context),
    label("graphId", "graph"),
    RANGE,
    ...place(context),
  ],
  "graph-node": (context) => [
    TIME,
    count("count", "runs"),
    unlessZero("bytes", bytes("bytes")),
    ...pid(context),
    label("graphId", "graph"),
    label("nodeId", "node"),
    word("kind"),
    kernelName("kernel or call"),
    ...place(context),
  ],
  migration: (context) => [
    bytes("h2dBytes", "to GPU"),
    bytes("d2hBytes", "to host"),
    unlessZero("d2dBytes", bytes("d2dBytes", "to peers")),
    TIME,
    count("cpuFaults", "CPU faults"),
    count("gpuFaults", "GPU faults"),
    unlessZero("thrashingCount", count("thrashingCount", "thrashed")),
    unlessZero("throttlingCount", count("throttlingCount", "throttled")),
    bytes("size", "block"),
    ...pid(context),
    ...place(context),
  ],
  "gpu-variable": (context) => [
    bytes("bytes"),
    word("kind"),
    ...pid(context),
    label("device"),
    text("name", "variable"),
  ],
  address: (context) => [
    ...pid(context),
    label("device"),
    { title: "address", cell: ({ address }) => `0x${(address as number).toString(16)}` },
    bytes("bytes"),
    word("kind"),
    ...place(context),
  ],
};
