import type { BatchFit, BatchLine } from "../analysis/pools/batch-fit.ts";
import { makerName } from "../analysis/pools/makers.ts";
import type { PeakPart, PoolHolder, Training, TrainingStep } from "../analysis/pools/training.ts";
import type { Selection } from "../analysis/selection.ts";
import { counted, formatBytes, formatCount } from "../analysis/units.ts";
import type { Column as ViewColumn } from "../analysis/views/column.ts";
import { HOLDER_COLUMNS, PEAK_PART_COLUMNS, PHASE_COLUMNS, STEP_COLUMNS } from "../analysis/views/pools.ts";
import { poolName } from "./sections/pools.ts";
import { type Column, table } from "./table.ts";
import type { Terminal } from "./terminal.ts";
import { joinBlocks, paragraph } from "./text.ts";
import { viewLines } from "./top/columns.ts";

export interface TrainingDetails extends Training {
  steps: TrainingStep[];
  moduleClasses: PoolHolder[];
  autogradNodes: PoolHolder[];
}

function sentences({
  peak,
  cacheBytes,
  isKvCache,
  passesPerStep,
  growthBytesPerStep,
  growsSteadily,
  transfersPartial,
}: Training): string {
  const { bytes, phase, step, persistentBytes, perStepBytes } = peak;
  const usual =
    persistentBytes !== null &&
    `${formatBytes(persistentBytes)} persists from step to step, and a usual step makes ${formatBytes(perStepBytes!)}.`;
  return [
    `The peak of ${formatBytes(bytes)} came in ${phase ?? "setup"}${step === null ? "" : `, in step ${formatCount(step)}`}.`,
    usual,
    cacheBytes > bytes / 100 &&
      `${isKvCache ? "A KV cache" : "A tensor that grows by concatenation"} reached ${formatBytes(cacheBytes)}.`,
    (passesPerStep ?? 0) > 1 && `A usual step has ${passesPerStep} backward passes.`,
    (growthBytesPerStep ?? 0) > 0 &&
      (growsSteadily
        ? `Each step leaves ${formatBytes(growthBytesPerStep!)} more in use.`
        : `Some steps leave more in use, which comes to ${formatBytes(growthBytesPerStep!)} a step on average.`),
    transfersPartial && "The transfers are only those that the timeline kept.",
  ]
    .filter(Boolean)
    .join(" ");
}

const withMakers = (parts: PeakPart[]): object[] => parts.map((part) => ({ ...part, maker: makerName(part) }));

/** Where one line of the user's calls the model, this says what inside it holds the peak. */
export function modelBlock(
  terminal: Terminal,
  selection: Selection,
  training: Training | null,
  limit: number,
): string[] {
  const inside = (training?.peakParts ?? []).filter(
    ({ phase, category, bytes }) =>
      phase !== "setup" && category !== "optimizer" && bytes >= training!.peak.bytes / 100,
  );
  if (inside.length < 2) return [];
  const title = terminal.bold("Inside the model") + terminal.dim("  at the peak; more: tidemark training");
  return [title, ...viewLines(terminal, selection, PEAK_PART_COLUMNS, { rows: withMakers(inside.slice(0, limit)) })];
}

/** `hint` follows the title. */
export function trainingBlock(
  terminal: Terminal,
  selection: Selection,
  training: Training | null,
  { phases, hint }: { phases: boolean; hint: string },
): string[] {
  if (!training) return [];
  const { stepCount } = training;
  const pool = poolName(training, selection);
  const [title, subject] =
    stepCount > 0
      ? ["Training", `${counted(stepCount, "step")} of ${pool}`]
      : ["Phases", `${pool}, which made no training step`];
  return [
    terminal.bold(title) + terminal.dim(`  ${subject}${hint}`),
    ...paragraph(sentences(training), terminal.width, "  "),
    ...(phases ? viewLines(terminal, selection, PHASE_COLUMNS, { rows: training.phases }) : []),
  ];
}

/** With a `limit`, the first and last steps, and the one with the peak. */
export function renderTraining(
  terminal: Terminal,
  selection: Selection,
  details: TrainingDetails,
  limit: number,
): string {
  const { steps, peak } = details;
  const listed = (title: string, columns: ViewColumn[], rows: object[], count: number): string[] => {
    const part =
      rows.length < count ? terminal.dim(`  ${rows.length} of ${formatCount(count)}; --limit 0 shows all`) : "";
    return rows.length > 0 ? [terminal.bold(title) + part, ...viewLines(terminal, selection, columns, { rows })] : [];
  };
  const holders = (title: string, rows: PoolHolder[]): string[] =>
    listed(title, HOLDER_COLUMNS, rows.slice(0, limit || undefined), rows.length);
  const parts = withMakers(details.peakParts.slice(0, limit || undefined));
  const isShown = ({ step }: TrainingStep, index: number): boolean =>
    limit === 0 || index < limit / 2 || steps.length - index <= limit / 2 || step === peak.step;
  return joinBlocks([
    trainingBlock(terminal, selection, details, { phases: true, hint: "" }),
    listed("The largest parts of the peak", PEAK_PART_COLUMNS, parts, parts.length),
    listed("Steps", STEP_COLUMNS, steps.filter(isShown), steps.length),
    holders("By innermost nn.Module", details.moduleClasses),
    holders("By autograd node", details.autogradNodes),
  ]);
}

export function renderFit(terminal: Terminal, fit: BatchFit): string {
  const { fixedBytes, perSampleBytes, memoryBytes, outsideBytes, largestBatch, cautiousBatch } = fit;
  const outside =
    outsideBytes === null
      ? "what is taken outside the pool is not known"
      : `${formatBytes(outsideBytes)} is taken outside the pool`;
  const text = [
    `The pool needs ${formatBytes(fixedBytes)}, and ${formatBytes(perSampleBytes)} for each sample.`,
    largestBatch === null
      ? "The GPU's size is not known; give it with --memory."
      : `Estimated largest batch: ${formatCount(largestBatch)} in ${formatBytes(memoryBytes!)}, where ${outside}.`,
    cautiousBatch !== null && `With as much cache as the larger run had, it is ${formatCount(cautiousBatch)}.`,
  ];
  const columns: Column<BatchLine>[] = [
    { title: "phase", cell: ({ phase }) => phase, text: "whole" },
    { title: "fixed", cell: (line) => formatBytes(line.fixedBytes) },
    { title: "per sample", cell: (line) => formatBytes(line.perSampleBytes) },
  ];
  return joinBlocks([paragraph(text.filter(Boolean).join(" "), terminal.width), table(terminal, columns, fit.phases)]);
}
