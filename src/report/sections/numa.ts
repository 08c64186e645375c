import type { Blame } from "../../analysis/blame/blame.ts";
import { countedAccesses, methodNotes } from "../../analysis/numa/method.ts";
import { hasNuma, type NumaNode, type NumaOverview, type NumaSummary } from "../../analysis/numa/summary.ts";
import type { NumaThread } from "../../analysis/numa/threads.ts";
import { groupNuma } from "../../analysis/numa/top.ts";
import type { Selection } from "../../analysis/selection.ts";
import type { Place } from "../../analysis/sites.ts";
import type { TopRow } from "../../analysis/top.ts";
import { formatCount, formatDuration, formatShare } from "../../analysis/units.ts";
import { ACCESS_CLASSES } from "../../profile/tables/numa.ts";
import { figure } from "../figures.ts";
import { functionName, whereIs } from "../names.ts";
import { CLASS_NAMES, nodeOf, policyOf } from "../numa-names.ts";
import { type Column, table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { paragraph } from "../text.ts";
import type { Columns } from "../top/columns.ts";
import { allocationColumns } from "../top/numa-columns.ts";

/** More would not fit beside each other. */
const MOST_MATRIX_NODES = 8;

interface Limits {
  /** Rows of each ranking. */
  others: number;
  /** Rows of threads; 0 also leaves out the nodes and the lines. */
  members: number;
  blame: Blame;
}

export async function numaBlocks(
  terminal: Terminal,
  selection: Selection,
  numa: NumaSummary,
  limits: Limits,
): Promise<string[][]> {
  if (!hasNuma(numa)) return [];
  const isWhole = limits.members > 0;
  const tag = numa.simulated ? ", simulated" : "";
  const ranked = async (title: string, by: "allocation" | "line", sort: "crossNodeAccesses" | "firstTouchBytes") => {
    const groups = await groupNuma(selection, { by, sort, blame: limits.blame, limit: limits.others });
    const rows: TopRow[] = groups.filter((row) => row[sort] > numa[sort] / 100).map((row) => ({ ...row }));
    const labels = by === "allocation" ? allocationColumns(terminal) : placeColumns(terminal);
    const lines = table(terminal, [...figureColumns(numa, sort), ...labels], rows, "  ");
    return rows.length > 0 ? [terminal.bold(title + tag), ...lines] : [];
  };
  return [
    overview(terminal, numa, isWhole),
    await ranked("Cross-node accesses by allocation", "allocation", "crossNodeAccesses"),
    ...(isWhole
      ? [
          await ranked("Cross-node accesses by line", "line", "crossNodeAccesses"),
          await ranked("First touches by line", "line", "firstTouchBytes"),
          threadsBlock(terminal, selection, numa, limits.members, `Threads${tag}`),
        ]
      : []),
  ];
}

function overview(terminal: Terminal, numa: NumaOverview, isWhole: boolean): string[] {
  const { bold, dim, width } = terminal;
  const title = bold(numa.simulated ? `NUMA, simulated on ${numa.nodeCount} nodes` : "NUMA");
  return [
    title + dim("  more: top --by allocation, instruction or binding"),
    ...sentences(numa, isWhole).flatMap((sentence) => paragraph(sentence, width, "  ")),
    ...(isWhole ? nodesTable(terminal, numa) : []),
    ...paragraph(methodNotes(numa).join(" "), width, "  ").map(dim),
  ];
}

function sentences(numa: NumaOverview, isWhole: boolean): string[] {
  const { accesses, remoteShare, exact, nodeCount, outsideAccesses, distances } = numa;
  if (remoteShare === null || nodeCount === 1) return [];
  const share = (count: number): string => formatShare(count / accesses);
  const classes = ACCESS_CLASSES.filter((name) => numa[`${name}Accesses`] > 0).map(
    (name) => `${CLASS_NAMES[name]} ${share(numa[`${name}Accesses`])}`,
  );
  const outside = outsideAccesses > 0 ? `; outside any allocation ${share(outsideAccesses)}` : "";
  const subject = exact ? "the accesses" : "the time in memory accesses";
  const byDistance = distances.map(({ distance, accesses: count }) => `${share(count)} at ${distance}`);
  return [
    `${formatShare(remoteShare)} of ${subject} crossed nodes (${formatCount(numa.crossNodeAccesses)} of ${countedAccesses(numa, accesses - numa.unplacedAccesses)}).`,
    `By class: ${classes.join(", ")}${outside}.`,
    ...(isWhole ? [`By distance: ${byDistance.join(", ")}.`] : []),
  ];
}

function nodesTable(terminal: Terminal, { nodes, matrix, accesses }: NumaOverview): string[] {
  const shown = accesses > 0 && nodes.length > 1 && nodes.length <= MOST_MATRIX_NODES ? nodes : [];
  const toNode = (to: NumaNode, column: number): Column<NumaNode> => ({
    title: `to node ${to.node}`,
    cell: (from) => (from.cpus === "" ? "-" : formatShare(matrix[nodes.indexOf(from)]![column]! / accesses)),
  });
  const columns: Column<NumaNode>[] = [
    { title: "node", cell: ({ node }) => String(node) },
    { title: "CPUs", cell: ({ cpus }) => cpus || "none", text: "start" },
    { title: "memory", cell: ({ memoryBytes }) => (memoryBytes === null ? "" : figure("bytes", memoryBytes)) },
    { title: "used at peak", cell: ({ peakBytes }) => figure("bytes", peakBytes, true) },
    ...shown.map(toNode),
  ];
  return table(terminal, columns, nodes, "  ");
}

function figureColumns({ exact }: NumaOverview, sort: string): Columns {
  if (sort === "firstTouchBytes") {
    const bytes = (key: string, title: string): Column<TopRow> => ({
      title,
      cell: (row) => (row[key] ? figure("bytes", row[key], row.touchesEstimated) : ""),
    });
    return [
      bytes(sort, "bytes"),
      bytes("unpinnedFirstTouchBytes", "unpinned"),
      bytes("hugeFirstTouchBytes", "huge pages"),
    ];
  }
  return [
    { title: exact ? "accesses" : "samples", cell: (row) => figure("count", row.crossNodeAccesses) },
    { title: "of its own", cell: (row) => figure("share", row.remoteShare) },
  ];
}

function placeColumns(terminal: Terminal): Columns {
  return [
    { title: "function", cell: (row) => functionName(row as unknown as Place), text: "start" },
    { title: "where", cell: (row) => whereIs(terminal, row as unknown as Place), text: "end", paint: terminal.dim },
  ];
}

function threadsBlock(
  terminal: Terminal,
  { processes, originNs }: Selection,
  numa: NumaOverview,
  limit: number,
  title: string,
): string[] {
  const busiest = numa.threads.toSorted((a, b) => b.accesses - a.accesses).slice(0, limit);
  const rows = numa.threads.filter((thread) => busiest.includes(thread));
  const time = (ns: number): string => formatDuration(Math.max(ns - originNs, 0));
  const columns: Column<NumaThread>[] = [
    { title: "pid", cell: ({ pid }) => (processes.length > 1 ? String(pid) : "") },
    { title: "thread", cell: ({ thread, name }) => `${thread} ${name}`, text: "whole" },
    { title: "from", cell: ({ startNs }) => time(startNs) },
    { title: "to", cell: ({ endNs }) => time(endNs) },
    { title: "CPUs", cell: ({ cpus }) => cpus, text: "start" },
    { title: "node", cell: (row) => nodeOf(row) },
    { title: "policy", cell: (row) => policyOf(row), text: "start" },
    { title: "changes", cell: ({ changeCount }) => (changeCount > 0 ? formatCount(changeCount) : "") },
    { title: numa.exact ? "accesses" : "samples", cell: ({ accesses }) => formatCount(accesses) },
    { title: "cross-node", cell: ({ remoteShare }) => figure("share", remoteShare) },
    { title: "first touched", cell: (row) => figure("bytes", row.firstTouchBytes, row.touchesEstimated) },
  ];
  const more = numa.threadCount > rows.length ? `  the busiest ${rows.length} of ${formatCount(numa.threadCount)}` : "";
  return rows.length > 0 ? [terminal.bold(title) + terminal.dim(more), ...table(terminal, columns, rows, "  ")] : [];
}
