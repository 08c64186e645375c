import type { Selection } from "../analysis/selection.ts";
import { resample, type Step } from "../analysis/timeline.ts";
import { formatBytes, formatDuration } from "../analysis/units.ts";
import type { Terminal } from "./terminal.ts";

const RISING = " ▁▂▃▄▅▆▇█";
const WIDENING = " ▏▎▍▌▋▊▉█";
const EIGHTHS = 8;

const CHART_MARGIN = 12;
const WIDEST_CHART = 72;

type Times = Pick<Selection, "originNs" | "startNs" | "endNs">;

/** Bytes over time, above an axis with a label at each end. Anything above zero shows. */
export function areaChart(
  terminal: Terminal,
  steps: Step[],
  { originNs, startNs, endNs }: Times,
  height: number,
): string[] {
  const { dim, accent } = terminal;
  const values = resample(steps, startNs, endNs, Math.min(terminal.width - CHART_MARGIN - 1, WIDEST_CHART));
  const [start, end] = [
    startNs > originNs ? formatDuration(startNs - originNs) : "0",
    formatDuration(endNs - originNs),
  ];
  const top = Math.max(...values, 1);
  const heights = values.map((value) => (value > 0 ? Math.max(Math.round((value / top) * height * EIGHTHS), 1) : 0));
  const lines = Array.from({ length: height }, (_, row) => {
    const floor = (height - 1 - row) * EIGHTHS;
    const cells = heights.map((each) => RISING[Math.min(Math.max(each - floor, 0), EIGHTHS)]).join("");
    const axis = row === 0 ? `${formatBytes(top)} ┤` : "│";
    return dim(axis.padStart(CHART_MARGIN)) + accent(cells.trimEnd());
  });
  const rule = "─".repeat(Math.max(values.length - start.length - end.length - 3, 0));
  return [...lines, dim(`${"└".padStart(CHART_MARGIN)} ${start} ${rule} ${end}`)];
}

/** A bar for a share from 0 to 1. */
export function bar(share: number, width: number): string {
  const eighths = share > 0 ? Math.max(Math.round(Math.min(share, 1) * width * EIGHTHS), 1) : 0;
  return ("█".repeat(Math.floor(eighths / EIGHTHS)) + WIDENING[eighths % EIGHTHS]).padEnd(width).slice(0, width);
}
