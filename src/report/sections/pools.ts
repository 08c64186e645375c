import { type PoolUse, poolCourse } from "../../analysis/pools/pools.ts";
import type { Selection } from "../../analysis/selection.ts";
import { POOL_COLUMNS } from "../../analysis/views/pools.ts";
import { frameworkName } from "../../profile/frameworks.ts";
import { areaChart } from "../chart.ts";
import type { Terminal } from "../terminal.ts";
import { harmless } from "../text.ts";
import { viewLines } from "../top/columns.ts";

const CHARTED = 4;

export function poolName(
  pool: Pick<PoolUse, "owner" | "device" | "pid" | "rank"> & { number?: number },
  among: Selection,
) {
  const owner = pool.owner === "cuda" ? `CUDA's pool ${pool.number}` : frameworkName(pool.owner);
  const process = pool.rank !== null ? `, rank ${pool.rank}` : among.processes.length > 1 ? `, pid ${pool.pid}` : "";
  return harmless(`${owner} on GPU ${pool.device}${process}`);
}

/** The `limit` largest pools. With `charts`, what each used and reserved over time. */
export async function poolsBlocks(
  terminal: Terminal,
  selection: Selection,
  pools: PoolUse[],
  { limit, charts }: { limit: number; charts: boolean },
): Promise<string[][]> {
  if (pools.length === 0 || limit === 0) return [];
  const rows = pools.slice(0, limit).map((pool) => ({ ...pool, name: poolName(pool, selection) }));
  const part = pools.length > limit ? `; the ${limit} largest of ${pools.length}` : "";
  const title = terminal.bold("Pools") + terminal.dim(`  each at its own peak${part}`);
  const blocks = [[title, ...viewLines(terminal, selection, POOL_COLUMNS, { rows })]];
  for (const pool of charts ? pools.slice(0, CHARTED) : []) {
    const { used, reserved } = await poolCourse(selection, pool);
    for (const [name, steps] of Object.entries({ reserved, "in use": used })) {
      if (steps.length === 0) continue;
      blocks.push([
        terminal.bold(`${poolName(pool, selection)}: ${name}`),
        ...areaChart(terminal, steps, selection, 4),
      ]);
    }
  }
  return blocks;
}
