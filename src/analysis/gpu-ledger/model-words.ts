/** A model in words, for the terminal and the viewer. */

import { type Allocator, type AllocatorModel, type Known, type Rules, UNKNOWN } from "../../allocator-model/model.ts";
import { counted, formatBytes, formatCount, formatRate } from "../units.ts";

/** A property, and its value in each of a table's two columns. */
export type ModelRow = [string, string, string];

const FITS: Record<Rules["fit"], string> = {
  best: "best fit",
  first: "first fit",
  next: "next fit",
  worst: "worst fit",
  latest: "the latest hole",
};
const TIES: Record<Rules["ties"], string> = {
  oldest: "the one free for longest",
  newest: "the one freed last",
  lowest: "the lowest",
};
const POOL_CHOICES: Record<Rules["poolChoice"], string> = {
  any: "wherever the hole is",
  oldest: "the oldest with room",
  newest: "the newest with room",
  fullest: "the fullest with room",
  emptiest: "the emptiest",
};
const GROWTHS: Record<Rules["grows"], string> = {
  "when-nothing-fits": "when no hole fits",
  "when-newest-is-full": "when the newest is full",
};

const worded = <T>(value: Known<T>, words: (known: T) => string): string =>
  value === UNKNOWN ? UNKNOWN : words(value);
const yesOrNo = (holds: boolean): string => (holds ? "yes" : "no");

function release(kept: Rules["emptyPoolsKept"]): string {
  if (kept === "all") return "never";
  return kept === 0 ? "as soon as it is empty" : `when empty, but for ${kept}`;
}

const PROPERTIES: Record<string, (allocator: Allocator) => string> = {
  "Pool size": (it) => worded(it.poolBytes, formatBytes),
  Granularity: (it) => worded(it.granularityBytes, formatBytes),
  "Largest block in a pool": (it) =>
    worded(it.largestPooledBytes, (bytes) => (bytes ? formatBytes(bytes) : "no pools")),
  "Size classes": (it) =>
    worded(it.sizeClasses, (all) => (all.length > 1 ? `up to ${all.map(formatBytes).join(", ")}` : "none")),
  "Blocks round to their class": (it) => worded(it.roundsToClass, yesOrNo),
  "Larger blocks round to": (it) => worded(it.largeRoundingBytes, formatBytes),
  "Fit policy": (it) => worded(it.fit, (fit) => FITS[fit]),
  "Among equal holes": (it) => worded(it.ties, (ties) => TIES[ties]),
  "Splits holes": (it) => worded(it.splits, yesOrNo),
  "Coalesces holes": (it) => worded(it.coalesces, yesOrNo),
  "Pool chosen": (it) => worded(it.poolChoice, (choice) => POOL_CHOICES[choice]),
  "A pool is added": (it) => worded(it.grows, (grows) => GROWTHS[grows]),
  "A pool is released": (it) => worded(it.emptyPoolsKept, release),
  "Exact on unseen calls": (it) =>
    worded(it.check, ({ exact, calls }) => `${formatCount(exact)} of ${formatCount(calls)}`),
};

export const modelTitle = ({ card, driver }: Pick<AllocatorModel, "card" | "driver">): string =>
  `${card}, driver ${driver}`;

/** The first row of each table holds its titles. */
export function modelTables({ device, pinned, bytesPerSecond }: AllocatorModel): ModelRow[][] {
  const rate = (link: keyof typeof bytesPerSecond): string => worded(bytesPerSecond[link], formatRate);
  return [
    [
      ["Allocator", "device memory", "pinned memory"],
      ...Object.entries(PROPERTIES).map(([name, words]): ModelRow => [name, words(device), words(pinned)]),
    ],
    [
      ["Bandwidth", "pinned", "pageable"],
      ["Host to device", rate("h2dPinned"), rate("h2dPageable")],
      ["Device to host", rate("d2hPinned"), rate("d2hPageable")],
    ],
  ];
}

export function modelFacts({ totalBytes, contextBytes, bytesPerSecond }: AllocatorModel): string {
  const facts = [
    `Memory: ${worded(totalBytes, formatBytes)}`,
    `A context takes: ${worded(contextBytes, formatBytes)}`,
    `Copies within the device: ${worded(bytesPerSecond.d2d, formatRate)}`,
  ];
  return `${facts.join(". ")}.`;
}

/** Why a model may be less than right, if it may. */
export function modelCaveat({ disturbed, otherProcesses }: AllocatorModel): string | undefined {
  const remedy = "Probe again when the card is idle.";
  if (disturbed === true) {
    return `Another process changed the card's memory during the probe, and the experiments that it spoiled were repeated or left unknown. ${remedy}`;
  }
  if (otherProcesses === UNKNOWN || otherProcesses === 0) return undefined;
  return `The card was shared with ${counted(otherProcesses, "other process", "other processes")}, so the bandwidths may be low. ${remedy}`;
}
