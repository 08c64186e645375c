/** The text of a view's cells, for the terminal and the viewer alike. */
import { formatPercent, formatTimes, plainKernel } from "../analysis/access/wording.ts";
import { plainName, shortName } from "../analysis/function-name.ts";
import { formatCount, formatDuration, formatRate } from "../analysis/units.ts";
import { type Column, type FigureUnit, inWords, type LabelUnit, type Sign } from "../analysis/views/column.ts";
import type { TopRow } from "../analysis/views/view.ts";
import { FORMATS } from "./figures.ts";

/** What a table has to know of the run. */
export interface CellContext {
  originNs: number;
  /** What unfreed blocks are called. */
  unfreed: string;
  /** The table's space was sampled. */
  estimated: boolean;
  /** Only a sample of its blocks was timed. */
  samplesLifetimes?: boolean;
  severalProcesses: boolean;
}

const FIGURES: Record<FigureUnit, (value: number, context: CellContext) => string> = {
  ...FORMATS,
  rate: (value) => (value ? formatRate(value) : "-"),
  percent: formatPercent,
  times: formatTimes,
  moment: (ns, { originNs }) => formatDuration(Math.max(ns - originNs, 0)),
  exactBytes: (size) => `${formatCount(size)} B`,
};

/** Any other label is its value as it is. */
const LABELS: Partial<Record<LabelUnit, (value: never, row: TopRow, context: CellContext) => string>> = {
  pid: (pid: number, _, { severalProcesses }) => (severalProcesses ? String(pid) : ""),
  address: (address: number) => `0x${address.toString(16)}`,
  // 128×4×1 is shown as 128×4.
  dimensions: (sizes: number[]) => sizes.join("×").replace(/(?:×1)+$/, ""),
  symbol: plainName,
  kernel: plainKernel,
  function: (_, row) => shortName(String(row.function ?? "")),
  thread: (thread: number, { name }) => `${thread} ${name}`,
  policy: (policy: string, { policyNodes }) => inWords(policy) + (policyNodes ? ` ${policyNodes}` : ""),
  variableKind: (kind: string, { copies }) => (kind === "tls" ? `tls × ${copies}` : kind),
  calls: (calls: Record<string, number>) =>
    Object.entries(calls)
      .map(([name, count]) => `${name} ${formatCount(count)}`)
      .join(", "),
};

export function isFigure(unit: Column["unit"]): unit is FigureUnit {
  return unit in FIGURES;
}

export function headingOf({ key, heading }: Column, { unfreed }: CellContext): string {
  return key === "leakedBytes" ? unfreed : heading;
}

/** The signs before a figure. Zero is never an estimate. */
export function signsOf({ key, mark, sampled, timed }: Column, row: TopRow, context: CellContext): Sign[] {
  if (typeof row[key] !== "number") return [];
  const isMarked = mark && (!mark.if || row[mark.if]) && !(mark.unless && row[mark.unless]);
  const isEstimate = (sampled && context.estimated) || (timed && context.samplesLifetimes);
  const signs: Sign[] = [...(isMarked ? [mark.sign] : []), ...(isEstimate ? ["~" as const] : [])];
  return signs.filter((sign) => sign !== "~" || row[key] !== 0);
}

export function cellText(column: Column, row: TopRow, context: CellContext): string {
  const { key, unit, absent, hidesZero } = column;
  const value = row[key] ?? null;
  if (hidesZero && !value) return "";
  if (value === null || value === "") return absent ?? (isFigure(unit) ? "-" : "");
  if (isFigure(unit)) {
    const text = signsOf(column, row, context).join("") + FIGURES[unit](value as number, context);
    // "<1%" and ">99%" are loose already.
    return text.replace(/~(?=[<>])/, "");
  }
  return LABELS[unit as LabelUnit]?.(value as never, row, context) ?? String(value);
}
