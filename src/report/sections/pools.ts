import { type PoolUse, poolCourse } from "../../analysis/pools/pools.ts";
import type { Selection } from "../../analysis/selection.ts";
import { resample } from "../../analysis/timeline.ts";
import { formatDuration } from "../../analysis/units.ts";
import { frameworkName } from "../../profile/frameworks.ts";
import { areaChart, CHART_MARGIN } from "../chart.ts";
import { figure } from "../figures.ts";
import { type Column, table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { harmless } from "../text.ts";

const CHARTED = 4;
const WIDEST_CHART = 72;

const known = (bytes: number | null, estimated = false): string =>
  bytes === null ? "unknown" : figure("bytes", bytes, estimated);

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
  const columns: Column<PoolUse>[] = [
    { title: "in use", cell: (pool) => known(pool.peakBytes) },
    { title: "reserved", cell: (pool) => known(pool.reservedBytes) },
    { title: "largest free", cell: (pool) => known(pool.largestFreeBytes, pool.largestFreeEstimated) },
    { title: "rounding", cell: (pool) => known(pool.roundingBytes) },
    { title: "most reserved", cell: (pool) => known(pool.mostReservedBytes) },
    { title: "pool", cell: (pool) => poolName(pool, selection), text: "start" },
  ];
  const part = pools.length > limit ? `; the ${limit} largest of ${pools.length}` : "";
  const title = terminal.bold("Pools") + terminal.dim(`  each at its own peak${part}`);
  const blocks = [[title, ...table(terminal, columns, pools.slice(0, limit), "  ")]];
  const { originNs, startNs, endNs } = selection;
  const ends: [string, string] = [
    startNs > originNs ? formatDuration(startNs - originNs) : "0",
    formatDuration(endNs - originNs),
  ];
  for (const pool of charts ? pools.slice(0, CHARTED) : []) {
    const { used, reserved } = await poolCourse(selection, pool);
    for (const [name, steps] of Object.entries({ reserved, "in use": used })) {
      if (steps.length === 0) continue;
      const values = resample(steps, startNs, endNs, Math.min(terminal.width - CHART_MARGIN - 1, WIDEST_CHART));
      blocks.push([terminal.bold(`${poolName(pool, selection)}: ${name}`), ...areaChart(terminal, values, 4, ends)]);
    }
  }
  return blocks;
}
