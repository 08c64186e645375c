import { areSeveral } from "../../analysis/processes.ts";
import type { Summary } from "../../analysis/summary.ts";
import { formatBytes, formatDuration } from "../../analysis/units.ts";
import type { Terminal } from "../terminal.ts";
import { paragraph } from "../text.ts";

/** Why resident memory differs from what was requested. Parts below `leastShare` of it are not named. */
export function residentNote(
  terminal: Terminal,
  { resident, processes, spaces }: Summary,
  originNs: number,
  leastShare: number,
): string[] {
  if (!resident) return [];
  const { residentBytes, highWaterBytes, requestedBytes, untouchedBytes, swapBytes, parts } = resident;
  const named = (entries: [number, string][]): string[] =>
    entries
      .filter(([bytes]) => bytes > residentBytes * leastShare)
      .map(([bytes, text]) => text.replace("#", formatBytes(bytes)));
  const terms = [
    `${formatBytes(requestedBytes)} requested`,
    ...named([
      [untouchedBytes, swapBytes > 0 ? "− # untouched or swapped out" : "− # not touched"],
      [parts.fileBytes, "+ # code and files"],
      [parts.sharedBytes, "+ # shared"],
      [parts.paddingBytes, "+ about # allocator padding"],
      [parts.stackBytes, "+ up to # stacks"],
      [parts.variableBytes, "+ up to # globals"],
      [parts.unexplainedBytes, "+ # unexplained (freed but kept by the allocator, inherited or unseen)"],
    ]),
  ];
  const sample = `${formatBytes(residentBytes)} at ${formatDuration(resident.timeNs - originNs)}`;
  const title = areSeveral(processes) ? `Resident in pid ${resident.pid}` : "Resident";
  const lead =
    highWaterBytes > residentBytes * 1.1
      ? `${title}: ${formatBytes(highWaterBytes)} at most. The largest sample was ${sample}`
      : `${title}: ${sample}`;
  const isHeapUntraced = !spaces.heap && spaces.device !== undefined;
  return paragraph(isHeapUntraced ? lead : `${lead} = ${terms.join(" ")}`, terminal.width, "", "  ");
}
