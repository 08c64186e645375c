import { type PoolUse, poolCourse } from "../../analysis/pools/pools.ts";
import type { Selection } from "../../analysis/selection.ts";
import { topTable } from "../../analysis/top.ts";
import { formatBytes } from "../../analysis/units.ts";
import { POOL_COLUMNS } from "../../analysis/views/pools.ts";
import { CATEGORIES, CATEGORY, categoryName } from "../../profile/categories.ts";
import { frameworkName, untoldCategories } from "../../profile/frameworks.ts";
import { hasCode } from "../../profile/warning-rows.ts";
import { areaChart } from "../chart.ts";
import type { Terminal } from "../terminal.ts";
import { harmless, paragraph } from "../text.ts";
import { viewLines } from "../top/columns.ts";
import { topBlock } from "../top/top.ts";

const CHARTED = 4;
const SINCE_ATTACH =
  "Tensors from before the attach, such as a model's parameters and its optimizer's state, are in none of the pool's figures.";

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

/** What the largest pool's tensors were for at its peak, and with a `limit` the largest of them. */
export async function tensorsBlocks(
  terminal: Terminal,
  selection: Selection,
  [pool]: PoolUse[],
  limit: number,
): Promise<string[][]> {
  if (!pool?.categories || pool.categories.otherBytes + pool.categories.roundingBytes === pool.peakBytes) return [];
  const held = CATEGORIES.map((category) => ({ category, bytes: pool.categories![CATEGORY[category].key] }));
  const parts = held
    .filter(({ bytes }) => bytes >= pool.peakBytes! / 200)
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ category, bytes }) => `${categoryName(category)} ${formatBytes(bytes)}`);
  const title =
    terminal.bold("Tensors at the peak") + terminal.dim("  more: tidemark top --by category, or --by block");
  const isAttached = await selection.database.exists(
    `FROM warnings WHERE ${hasCode("attached")} AND process_id = ${pool.processId}`,
  );
  const notes = [...untoldCategories(pool.owner), ...(isAttached ? [SINCE_ATTACH] : [])];
  const question = { by: "block", limit } as const;
  return [
    [title, ...paragraph([`${parts.join(", ")}.`, ...notes].join(" "), terminal.width, "  ")],
    limit > 0 ? topBlock(terminal, selection, question, { ...(await topTable(selection, question)), notes: [] }) : [],
  ];
}
