import type { Blame } from "../../analysis/blame/blame.ts";
import { groupNuma } from "../../analysis/numa/groups.ts";
import { countedAccesses, methodNotes } from "../../analysis/numa/method.ts";
import { CLASS_NAMES } from "../../analysis/numa/names.ts";
import { hasNuma, type NumaOverview, type NumaSummary } from "../../analysis/numa/summary.ts";
import type { Selection } from "../../analysis/selection.ts";
import { formatCount, formatShare } from "../../analysis/units.ts";
import { place, share as shareColumn } from "../../analysis/views/column.ts";
import { ALLOCATION, NODE_COLUMNS, numaFigures, numaThreadColumns } from "../../analysis/views/numa.ts";
import { ACCESS_CLASSES } from "../../profile/tables/numa.ts";
import type { Terminal } from "../terminal.ts";
import { paragraph } from "../text.ts";
import { viewLines } from "../top/columns.ts";

/** More would not fit beside each other. */
const MOST_MATRIX_NODES = 8;

const RANKED_FIGURES = {
  crossNodeAccesses: numaFigures(["crossNodeAccesses", "remoteShare"]),
  firstTouchBytes: numaFigures(["firstTouchBytes", "unpinnedFirstTouchBytes", "hugeFirstTouchBytes"]).map((column) => ({
    ...column,
    hidesZero: true,
  })),
};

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
    const rows = groups.filter((row) => row[sort] > numa[sort] / 100);
    const columns = [...RANKED_FIGURES[sort], ...(by === "allocation" ? ALLOCATION : place())];
    const lines = viewLines(terminal, selection, columns, { rows });
    return rows.length > 0 ? [terminal.bold(title + tag), ...lines] : [];
  };
  return [
    overview(terminal, selection, numa, isWhole),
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

function overview(terminal: Terminal, selection: Selection, numa: NumaOverview, isWhole: boolean): string[] {
  const { bold, dim, width } = terminal;
  const title = bold(numa.simulated ? `NUMA, simulated on ${numa.nodeCount} nodes` : "NUMA");
  return [
    title + dim("  more: top --by allocation, instruction or binding"),
    ...sentences(numa, isWhole).flatMap((sentence) => paragraph(sentence, width, "  ")),
    ...(isWhole ? nodesTable(terminal, selection, numa) : []),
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

function nodesTable(terminal: Terminal, selection: Selection, { nodes, matrix, accesses }: NumaOverview): string[] {
  const shown = accesses > 0 && nodes.length > 1 && nodes.length <= MOST_MATRIX_NODES ? nodes : [];
  const shares = (from: number) => matrix[from]!.map((count, to) => [`to${to}`, count / accesses]);
  const rows = nodes.map((node, from) => ({ ...node, ...(node.cpus !== "" && Object.fromEntries(shares(from))) }));
  const toNodes = shown.map(({ node }, to) => shareColumn(`to${to}`, `to node ${node}`));
  return viewLines(terminal, selection, [...NODE_COLUMNS, ...toNodes], { rows });
}

function threadsBlock(
  terminal: Terminal,
  selection: Selection,
  numa: NumaOverview,
  limit: number,
  title: string,
): string[] {
  const busiest = numa.threads.toSorted((a, b) => b.accesses - a.accesses).slice(0, limit);
  const rows = numa.threads.filter((thread) => busiest.includes(thread));
  const lines = viewLines(terminal, selection, numaThreadColumns(numa.exact), { rows });
  const more = numa.threadCount > rows.length ? `  the busiest ${rows.length} of ${formatCount(numa.threadCount)}` : "";
  return rows.length > 0 ? [terminal.bold(title) + terminal.dim(more), ...lines] : [];
}
