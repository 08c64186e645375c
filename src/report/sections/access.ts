import type { AccessSummary } from "../../analysis/access/summary.ts";
import type { Selection } from "../../analysis/selection.ts";
import { formatBytes } from "../../analysis/units.ts";
import type { ViewName } from "../../analysis/views/index.ts";
import type { Terminal } from "../terminal.ts";
import { paragraph } from "../text.ts";
import { topBlock } from "../top/top.ts";

/** What kernels touched, and how low the peaks could be. */
export function accessBlocks(
  terminal: Terminal,
  selection: Selection,
  access: AccessSummary | null,
  limit: number,
): string[][] {
  if (access === null) return [];
  const block = (by: ViewName, all: object[], more: string): string[] => {
    const rows = all.slice(0, limit).map((row) => ({ ...row }));
    const [title, ...lines] = topBlock(terminal, selection, { by }, { space: "device", rows });
    return title ? [title + terminal.dim(`  more: top --by ${more}`), ...lines] : [];
  };
  const peaks = access.peaks
    .filter(({ peakBytes, leastPeakBytes }) => leastPeakBytes < 0.95 * peakBytes)
    .map(
      ({ space, peakBytes, leastPeakBytes }) =>
        `If each block held only what was touched, from its first use to its last, the ${space} peak would be ` +
        `${formatBytes(leastPeakBytes)}, not ${formatBytes(peakBytes)}.`,
    );
  return [
    block("access", access.kernels, "access, access-line, access-kernel"),
    [
      ...block("access-block", access.blocks, "access-block"),
      ...peaks.flatMap((text) => paragraph(text, terminal.width, "  ")),
    ],
  ];
}
