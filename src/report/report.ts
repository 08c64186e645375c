import type { Blame } from "../analysis/blame/blame.ts";
import { timeJson } from "../analysis/chosen-time.ts";
import { isGap } from "../analysis/compare/gaps.ts";
import { isPoolAlone } from "../analysis/default-space.ts";
import { installedCodeNotice } from "../analysis/findings/unjudged.ts";
import type { LedgerOptions } from "../analysis/gpu-ledger/ledger.ts";
import { residentDiffers } from "../analysis/host/resident-differs.ts";
import { areSeveral, isNarrowed } from "../analysis/processes.ts";
import { memoryPressure, wholeJob } from "../analysis/runs.ts";
import type { Selection } from "../analysis/selection.ts";
import { type Summary, summarise } from "../analysis/summary.ts";
import { busiest, type HostLevels, highestAt, hostLevels } from "../analysis/timeline.ts";
import { topTable } from "../analysis/top.ts";
import { type ChosenTime, hasTime } from "../analysis/top-question.ts";
import { formatDuration } from "../analysis/units.ts";
import type { ViewName } from "../analysis/views/index.ts";
import { hasBlocks, type Space } from "../profile/spaces.ts";
import { areaChart } from "./chart.ts";
import { findingsBlock, warningsBlock } from "./findings.ts";
import { accessBlocks } from "./sections/access.ts";
import { cellsBlock } from "./sections/cells.ts";
import { chosenTimeBlocks } from "./sections/chosen-time.ts";
import { gpuBlock } from "./sections/gpu.ts";
import { ledgerBlocks } from "./sections/gpu-ledger.ts";
import { holdersBlock } from "./sections/holders.ts";
import { devicesBlock, hostsBlock, processesBlock } from "./sections/members.ts";
import { numaBlocks } from "./sections/numa.ts";
import { deathNotice, headline, spacesTable } from "./sections/overview.ts";
import { poolsBlocks, tensorsBlocks } from "./sections/pools.ts";
import { notableSpaces, rankings } from "./sections/rankings.ts";
import { ranksBlocks } from "./sections/ranks.ts";
import { ledgerSentence, ledgerTable, residentChart } from "./sections/resident.ts";
import { shownLines, topLinesBlocks } from "./sections/top-lines.ts";
import type { Terminal } from "./terminal.ts";
import { harmless, harmlessJson, joinBlocks, paragraph } from "./text.ts";
import { topBlock } from "./top/top.ts";
import { modelBlock, trainingBlock } from "./training.ts";

const ALL = Number.POSITIVE_INFINITY;

/** How much each length of report shows. */
const LENGTHS = {
  short: { atPeak: 3, others: 2, members: 0, findings: 3, warnings: 1, chartHeight: 3, leastShare: 0.01 },
  normal: { atPeak: 5, others: 3, members: 4, findings: 4, warnings: 2, chartHeight: 4, leastShare: 0.01 },
  verbose: { atPeak: 15, others: 10, members: 64, findings: ALL, warnings: ALL, chartHeight: 8, leastShare: 0 },
};

export interface ReportOptions extends ChosenTime {
  length: keyof typeof LENGTHS;
  blame: Blame;
  /** The profile's path as a shell takes it, unless the profile is not kept. */
  shellPath?: string;
  ledger?: LedgerOptions;
}

const VERBOSE_VIEWS: ViewName[] = ["thread", "size", "size-class", "variable", "gpu-variable", "stack-use"];
const VERBOSE_GPU_VIEWS: ViewName[] = ["transfer", "kernel", "call", "library-call", "stream", "graph", "migration"];

export async function reportJson(selection: Selection, options: Partial<ReportOptions> = {}): Promise<string> {
  const summary = await summarise(selection, await hostLevels(selection), options.ledger);
  const chosenTime = hasTime(options) ? await timeJson(selection, options, options.blame) : undefined;
  return harmlessJson({ ...summary, chosenTime });
}

export async function renderReport(terminal: Terminal, selection: Selection, options: ReportOptions): Promise<string> {
  const { length } = options;
  const limits = LENGTHS[length];
  const levels = await hostLevels(selection);
  const summary = await summarise(selection, levels, options.ledger);
  const blocks = [
    headline(terminal, summary, isNarrowed(selection.options)),
    deathNotice(terminal, summary),
    ...(hasTime(options)
      ? [
          ...(await chosenTimeBlocks(terminal, selection, options, { limit: limits.atPeak, blame: options.blame })),
          [terminal.bold("The whole run")],
        ]
      : await wholeRunBlocks(terminal, selection, summary, levels, options)),
    summary.processes.length > 0 ? await verdict(terminal, selection, summary, limits.findings) : [],
    warningsBlock(terminal, summary.warnings, limits.warnings),
    length === "short" && options.shellPath
      ? [terminal.dim(`More: tidemark report ${harmless(options.shellPath)}`)]
      : [],
  ];
  return (length === "short" ? "\n" : "") + joinBlocks(blocks);
}

async function wholeRunBlocks(
  terminal: Terminal,
  selection: Selection,
  summary: Summary,
  levels: HostLevels[],
  options: ReportOptions,
): Promise<string[][]> {
  const { length } = options;
  const limits = LENGTHS[length];
  const { originNs } = selection;
  const { resident } = summary;
  const differs = await residentDiffers(selection);
  const notable: Space[] = selection.lacks.includes("peakBytes")
    ? selection.spaces
    : isPoolAlone(selection)
      ? ["pool"]
      : notableSpaces(summary, selection.spaces, differs);
  const all = differs ? [...new Set<Space>(["resident", ...selection.spaces])] : selection.spaces;
  const spaces = length === "verbose" ? all : notable;
  const mainOf = (some: Space[]): Space[] => (length === "verbose" ? some : some.slice(0, 1));
  const charts: string[][] = [];
  for (const space of mainOf(spaces)) {
    const mayShowResident = space === "resident" || (space === "heap" && length !== "verbose");
    const wanted = { height: limits.chartHeight, isWanted: space === "resident" };
    const chart = mayShowResident && resident?.counted && (await residentChart(terminal, selection, resident, wanted));
    charts.push(chart || chartBlock(terminal, selection, levels, space, limits.chartHeight));
  }
  const isInFull = resident?.counted && (length === "verbose" || (length === "normal" && differs));
  const ranked = await rankings(selection, summary, spaces, { ...limits, ...options });
  const job = wholeJob(summary.runs);
  const kept: string[][] = [];
  for (const space of mainOf(spaces.filter(hasBlocks)))
    kept.push(await holdersBlock(terminal, selection, summary, space, { ...limits, ...options, limit: limits.others }));
  return [
    [
      ...spacesTable(terminal, summary, originNs),
      ...(resident && !isInFull ? ledgerSentence(terminal, selection, resident, limits.leastShare * 2) : []),
      ...(job ? paragraph(job, terminal.width, "", "  ") : []),
    ],
    isInFull ? ledgerTable(terminal, selection, resident, limits.leastShare) : [],
    ...charts,
    ...ranksBlocks(terminal, summary, spaces, Math.max(limits.members, 1)),
    ...(limits.members > 0 ? [processesBlock, devicesBlock, hostsBlock] : []).map((block) =>
      block(terminal, summary, limits),
    ),
    ...topLinesBlocks(terminal, ranked, limits.leastShare),
    cellsBlock(terminal, selection.cells, [
      ...ranked.flatMap((each) => shownLines(each, limits.leastShare).map(({ line }) => line)),
      ...summary.findings,
    ]),
    ...(await tensorsBlocks(terminal, selection, summary.pools, length === "short" ? 0 : limits.others)),
    modelBlock(terminal, selection, summary.training, limits.atPeak),
    ...kept,
    ...ledgerBlocks(terminal, selection, summary.ledgers, length),
    ...(await poolsBlocks(terminal, selection, summary.pools, { limit: limits.members, charts: length === "verbose" })),
    trainingBlock(terminal, selection, summary.training, {
      phases: length !== "short",
      hint: "; more: tidemark training",
    }),
    gpuBlock(terminal, selection, summary),
    ...accessBlocks(terminal, selection, summary.access, limits.atPeak),
    ...(await numaBlocks(terminal, selection, summary.numa, { ...limits, ...options })),
    ...(length === "verbose" ? await details(terminal, selection, summary) : []),
  ];
}

/** "No findings" is a claim, so what the rules could not look at stands beside it. */
async function verdict(terminal: Terminal, selection: Selection, summary: Summary, limit: number) {
  const { findings, warnings } = summary;
  const unjudged = notableUnjudged(summary, limit);
  const dimmed = (sentences: unknown[]): string[] =>
    paragraph(sentences.filter(Boolean).join(" "), terminal.width).map(terminal.dim);
  if (findings.length > 0)
    return [...findingsBlock(terminal, findings, limit), ...(unjudged.length > 0 ? dimmed(unjudged) : [])];
  const gaps = new Set(warnings.filter((warning) => isGap(warning, "findings.count")).map(({ code }) => code));
  const sentences = [
    gaps.size > 0
      ? `No findings in what was seen; the warnings say what was not (${[...gaps].join(", ")}).`
      : "No findings.",
    ...unjudged,
    await installedCodeNotice(selection, warnings),
  ];
  return dimmed(sentences);
}

/** Programs kill their small helpers all the time. */
function notableUnjudged({ unjudged, spaces }: Summary, limit: number): string[] {
  const isAnyJudged = Object.values(spaces).some(({ lostBytes }) => lostBytes !== null);
  const least = isAnyJudged && Number.isFinite(limit) ? (spaces.heap?.peakBytes ?? 0) / 100 : 0;
  return unjudged.filter(({ liveBytes }) => liveBytes >= least).map(({ message }) => message);
}

function chartBlock(terminal: Terminal, selection: Selection, levels: HostLevels[], space: Space, height: number) {
  const { originNs, processes } = selection;
  const steps = busiest(levels, space);
  if (steps.length === 0) return [];
  const notes = [
    areSeveral(processes) &&
      `all processes of a host together, highest at ${formatDuration(highestAt(steps) - originNs)}`,
    selection.isEstimated(space) && "estimated",
  ].filter(Boolean);
  const title = terminal.bold(`${space} over time`) + (notes.length > 0 ? terminal.dim(`  ${notes.join(", ")}`) : "");
  return [title, ...areaChart(terminal, steps, selection, height)];
}

async function details(terminal: Terminal, selection: Selection, { runs, gpu }: Summary): Promise<string[][]> {
  const blocks: string[][] = [];
  for (const by of gpu ? [...VERBOSE_GPU_VIEWS, ...VERBOSE_VIEWS] : VERBOSE_VIEWS) {
    const question = { by, limit: by === "size-class" ? 0 : LENGTHS.verbose.others };
    blocks.push(topBlock(terminal, selection, question, await topTable(selection, question)));
  }
  const pressures = runs.slice(0, LENGTHS.verbose.others).map((run) => `${run.host}: ${memoryPressure(run)}`);
  const machines = pressures.flatMap((text) => paragraph(text, terminal.width, "  ", "    "));
  return machines.length > 0 ? [...blocks, [terminal.bold("Machines"), ...machines]] : blocks;
}
