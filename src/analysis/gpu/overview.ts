import type { Selection } from "../selection.ts";
import { recorded } from "./scope.ts";
import { type Direction, directions } from "./transfers.ts";
import { calls } from "./work.ts";

export interface GpuOverview {
  directions: Direction[];
  /** The host's time in the runtime and driver, and the part of it in calls that only wait. */
  calls: { count: number; timeNs: number; waitNs: number };
}

/** Null where there is no timeline. */
export async function gpuOverview(selection: Selection): Promise<GpuOverview | null> {
  if (!(await recorded(selection)).timeline) return null;
  const sums = { count: 0, timeNs: 0, waitNs: 0 };
  for (const { kind, count, timeNs } of await calls(selection)) {
    sums.count += count;
    sums.timeNs += timeNs;
    if (kind === "wait") sums.waitNs += timeNs;
  }
  return { directions: await directions(selection), calls: sums };
}
