import { formatBytes } from "../analysis/units.ts";
import type { Terminal } from "./terminal.ts";

const RISING = " ▁▂▃▄▅▆▇█";
const WIDENING = " ▏▎▍▌▋▊▉█";
const EIGHTHS = 8;

export const CHART_MARGIN = 12;

/** A column for each value, over an axis with a label at each end. Anything above zero shows. */
export function areaChart(terminal: Terminal, values: number[], height: number, ends: [string, string]): string[] {
  const { dim, accent } = terminal;
  const top = Math.max(...values, 1);
  const heights = values.map((value) => (value > 0 ? Math.max(Math.round((value / top) * height * EIGHTHS), 1) : 0));
  const lines = Array.from({ length: height }, (_, row) => {
    const floor = (height - 1 - row) * EIGHTHS;
    const cells = heights.map((each) => RISING[Math.min(Math.max(each - floor, 0), EIGHTHS)]).join("");
    const axis = row === 0 ? `${formatBytes(top)} ┤` : "│";
    return dim(axis.padStart(CHART_MARGIN)) + accent(cells.trimEnd());
  });
  const rule = "─".repeat(Math.max(values.length - ends[0].length - ends[1].length - 3, 0));
  return [...lines, dim(`${"└".padStart(CHART_MARGIN)} ${ends[0]} ${rule} ${ends[1]}`)];
}

/** A bar for a share from 0 to 1. */
export function bar(share: number, width: number): string {
  const eighths = share > 0 ? Math.max(Math.round(Math.min(share, 1) * width * EIGHTHS), 1) : 0;
  return ("█".repeat(Math.floor(eighths / EIGHTHS)) + WIDENING[eighths % EIGHTHS]).padEnd(width).slice(0, width);
}
