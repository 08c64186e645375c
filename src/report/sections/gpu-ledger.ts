import type { Ledger, MemoryCall } from "../../analysis/gpu-ledger/ledger.ts";
import { ledgerNotes } from "../../analysis/gpu-ledger/ledger-words.ts";
import { type LedgerLine, LINE_KINDS, type LineKind, lineName } from "../../analysis/gpu-ledger/lines.ts";
import type { LedgerPoint } from "../../analysis/gpu-ledger/timeline.ts";
import type { Selection } from "../../analysis/selection.ts";
import { counted, formatBytes, formatCount, formatDuration, formatShare } from "../../analysis/units.ts";
import { areaChart, bar } from "../chart.ts";
import { whereIs } from "../names.ts";
import { type Column, table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { harmless, paragraph } from "../text.ts";

type Length = "short" | "normal" | "verbose";

const MOST_CARDS: Record<Length, number> = { short: 1, normal: 4, verbose: Number.POSITIVE_INFINITY };
const BAR_WIDTH = 16;
const CHART_HEIGHT = 4;
const TIME_ROWS = 12;

const COLUMN_TITLES: Record<LineKind, string> = {
  tensors: "tensors",
  poolCache: "cache",
  allocations: "allocated",
  rounding: "rounding",
  context: "context",
  modules: "modules",
  streamsAndGraphs: "streams",
  otherProcesses: "others",
  unexplained: "unexplained",
};

export function ledgerBlocks(terminal: Terminal, selection: Selection, ledgers: Ledger[], length: Length): string[][] {
  const shown = ledgers.slice(0, MOST_CARDS[length]);
  const more = counted(ledgers.length - shown.length, "more GPU");
  const blocks = shown.flatMap((ledger) => [
    [
      title(terminal, selection, ledger),
      ...linesTable(terminal, ledger, length),
      ...ledgerNotes(ledger).flatMap((note) => paragraph(note, terminal.width, "  ").map(terminal.dim)),
    ],
    length === "short" ? [] : overTime(terminal, selection, ledger, length),
    callsTable(terminal, selection, ledger),
  ]);
  return shown.length < ledgers.length ? [...blocks, [terminal.dim(`${more}: report --verbose`)]] : blocks;
}

function cardName({ processes }: Selection, { device, host, pid, rank }: Ledger): string {
  const hosts = new Set(processes.map((process) => process.host));
  const owner = rank === null ? `pid ${pid}` : `rank ${rank}`;
  return harmless(`GPU ${device}${hosts.size > 1 ? ` of ${host}` : ""}${processes.length > 1 ? ` (${owner})` : ""}`);
}

function title(terminal: Terminal, selection: Selection, ledger: Ledger): string {
  const { peak, name, totalBytes } = ledger;
  const card = cardName(selection, ledger);
  if (peak === null) return terminal.bold(`${card}'s allocator`) + terminal.dim(`  ${harmless(name)}`);
  const when = formatDuration(peak.timeNs - selection.originNs);
  return (
    terminal.bold(`${card} at the peak: ${formatBytes(peak.usedBytes)} used`) +
    terminal.dim(`  of ${formatBytes(totalBytes)}, by the driver, at ${when}`)
  );
}

/** A line that is nothing is left out, but for what is unknown or unexplained. */
function linesTable(terminal: Terminal, { peak }: Ledger, length: Length): string[] {
  if (peak === null) return [];
  const share = ({ bytes }: LedgerLine): number => Math.abs(bytes) / peak.usedBytes;
  const known = (cell: (line: LedgerLine) => string) => (line: LedgerLine) =>
    line.source === "unknown" ? "" : cell(line);
  const columns: Column<LedgerLine>[] = [
    { title: "", cell: known(({ bytes }) => formatBytes(bytes)) },
    { title: "", cell: known((line) => formatShare(share(line))) },
    { title: "", cell: known((line) => bar(share(line), BAR_WIDTH)), text: "whole", paint: terminal.accent },
    { title: "", cell: lineName, text: "start" },
    { title: "", cell: ({ source }) => (source === "remainder" ? "" : source), text: "whole", paint: terminal.dim },
  ];
  const isShown = ({ bytes, source }: LedgerLine): boolean =>
    length === "verbose" || bytes !== 0 || source === "unknown" || source === "remainder";
  return table(terminal, columns, peak.lines.filter(isShown), "  ");
}

function overTime(terminal: Terminal, selection: Selection, ledger: Ledger, length: Length): string[] {
  const { timeline } = ledger;
  const { originNs, endNs } = selection;
  if (timeline.length < 2) return [];
  const steps = timeline.map(({ timeNs, usedBytes }) => ({ timeNs, bytes: usedBytes }));
  const columns: Column<LedgerPoint>[] = [
    { title: "time", cell: ({ timeNs }) => formatDuration(timeNs - originNs) },
    { title: "used", cell: ({ usedBytes }) => formatBytes(usedBytes) },
    ...LINE_KINDS.filter((kind) => kind === "unexplained" || timeline.some((point) => point[kind] !== 0)).map(
      (kind): Column<LedgerPoint> => ({ title: COLUMN_TITLES[kind], cell: (point) => formatBytes(point[kind]) }),
    ),
  ];
  const stride = Math.ceil(timeline.length / TIME_ROWS);
  const rows = timeline.filter(
    ({ timeNs }, at) => at % stride === 0 || at === timeline.length - 1 || timeNs === ledger.peak?.timeNs,
  );
  return [
    terminal.bold(`${cardName(selection, ledger)} over time`) + terminal.dim("  used, by the driver"),
    ...areaChart(terminal, steps, { originNs, startNs: timeline[0]!.timeNs, endNs }, CHART_HEIGHT),
    ...(length === "verbose" ? table(terminal, columns, rows, "  ") : []),
  ];
}

function callsTable(terminal: Terminal, selection: Selection, ledger: Ledger): string[] {
  const { calls = [], consumption } = ledger;
  if (calls.length === 0) return [];
  const exact = (bytes: number | null): string => (bytes === null ? "" : formatCount(bytes));
  const columns: Column<MemoryCall>[] = [
    { title: "time", cell: ({ timeNs }) => formatDuration(timeNs - selection.originNs) },
    { title: "call", cell: ({ bytes }) => (bytes < 0 ? "free" : "allocate"), text: "whole" },
    { title: "space", cell: ({ space }) => space, text: "whole" },
    { title: "bytes", cell: ({ bytes }) => exact(Math.abs(bytes)) },
    { title: "requested", cell: ({ requestedBytes }) => exact(requestedBytes) },
    { title: "real", cell: ({ realBytes }) => exact(realBytes) },
    { title: "predicted", cell: ({ predictedBytes }) => exact(predictedBytes) },
    { title: "card's used", cell: ({ usedBytes }) => exact(usedBytes) },
    {
      title: "block from",
      cell: ({ file, line }) => whereIs(terminal, { file, line, function: null, module: null }),
      text: "end",
    },
  ];
  const heading =
    terminal.bold(`${cardName(selection, ledger)} after every memory call`) +
    terminal.dim(`  real is ${consumption.device.source ?? "unknown"}`);
  return [heading].concat(table(terminal, columns, calls, "  "));
}
