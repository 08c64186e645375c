import type { Space } from "../../profile/spaces.ts";
import type { Selection } from "../selection.ts";
import { type BlockUse, blockUses } from "./blocks.ts";
import { afterUse, allLives, beforeFirstUse, isUsed, type Life, throughout } from "./lives.ts";
import type { Relief } from "./replay.ts";
import { type Allocation, hasAccesses, type LaunchTraffic, trafficByAllocation } from "./traffic.ts";

export interface LeastPeak {
  space: Space;
  peakBytes: number;
  /** A replay in which each block has only the size that it needed, and lives only from its first use to its last. */
  leastPeakBytes: number;
}

export interface AccessSummary {
  /** The pairs of a kernel and an allocating line that moved most, and the lines that allocated most. */
  kernels: (LaunchTraffic & Allocation)[];
  blocks: BlockUse[];
  /** For each space, of the GPU and process with the highest peak. */
  peaks: LeastPeak[];
}

const MOST_ROWS = 20;

function everyRelief(life: Life): Relief[] {
  const { bytes, neededBytes, doneNs, endNs } = life;
  if (!isUsed(life)) return [throughout(life, bytes)];
  const outsideUses = [{ ...beforeFirstUse(life), bytes: neededBytes }, afterUse(doneNs, endNs, neededBytes)];
  return [throughout(life, bytes - neededBytes), ...outsideUses];
}

/** Null without `--trace kernel-access`. */
export async function accessSummary(selection: Selection): Promise<AccessSummary | null> {
  if (!(await hasAccesses(selection))) return null;
  const all = await allLives(selection);
  const largest = all.filter((lives) => all.find(({ space }) => space === lives.space) === lives);
  return {
    kernels: await trafficByAllocation(selection, { limit: MOST_ROWS }),
    blocks: await blockUses(selection, { limit: MOST_ROWS }),
    peaks: largest
      .filter(({ judged }) => judged.length > 0)
      .map(({ space, replay, judged }) => ({
        space,
        peakBytes: replay.peakBytes,
        leastPeakBytes: replay.peakBytes - replay.fallWith(judged.flatMap(everyRelief)),
      })),
  };
}
