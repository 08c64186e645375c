/** The ledger's lines. They add up to what the driver reports, and only the last is a remainder. */

import { sum } from "d3-array";

export const LINE_NAMES = {
  tensors: "tensors in use",
  poolCache: "the pool's cache",
  allocations: "other allocations",
  rounding: "the driver's rounding",
  context: "context",
  modules: "modules and statics",
  streamsAndGraphs: "streams and graphs",
  otherProcesses: "other processes",
  unexplained: "unexplained",
} as const;
export type LineKind = keyof typeof LINE_NAMES;
export const LINE_KINDS = Object.keys(LINE_NAMES) as LineKind[];

/** A line that is `unknown` has no bytes: they are in the `remainder`. */
export type LineSource = "measured" | "modelled" | "unknown" | "remainder";

export interface LedgerLine {
  kind: LineKind;
  /** Of allocations: a library, a pool that cannot be seen into, or "your code". */
  owner: string | null;
  bytes: number;
  source: LineSource;
}

export const lineName = ({ kind, owner }: LedgerLine): string => (owner ? `allocated by ${owner}` : LINE_NAMES[kind]);

export function bytesOf(lines: LedgerLine[], ...kinds: LedgerLine["kind"][]): number {
  return sum(lines, ({ kind, bytes }) => (kinds.includes(kind) ? bytes : 0));
}
