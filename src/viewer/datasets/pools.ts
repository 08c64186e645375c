import { type PoolUse, poolCourse, poolUses } from "../../analysis/pools/pools.ts";
import { poolHolders, training, trainingSteps } from "../../analysis/pools/training.ts";
import type { Selection } from "../../analysis/selection.ts";
import type { Step } from "../../analysis/timeline.ts";
import type { Series } from "./outline.ts";

/** What an owner does not tell is an empty series. */
export type Pool = PoolUse & Record<"reserved" | "used", Series>;

const MOST_POOLS = 32;

const seriesOf = (steps: Step[]): Series => ({
  timeNs: Float64Array.from(steps, ({ timeNs }) => timeNs),
  values: Float64Array.from(steps, ({ bytes }) => bytes),
});

/** The largest first. */
export async function loadPools(selection: Selection): Promise<Pool[]> {
  const pools: Pool[] = [];
  for (const pool of (await poolUses(selection)).slice(0, MOST_POOLS)) {
    const { reserved, used } = await poolCourse(selection, pool);
    pools.push({ ...pool, reserved: seriesOf(reserved), used: seriesOf(used) });
  }
  return pools;
}

/** Null where no training was recognised. */
export async function loadTraining(selection: Selection) {
  const overall = await training(selection);
  return (
    overall && {
      ...overall,
      steps: await trainingSteps(selection),
      modules: await poolHolders(selection, "module_class"),
      nodes: await poolHolders(selection, "autograd_node"),
    }
  );
}
