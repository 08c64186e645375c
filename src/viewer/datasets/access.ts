import { hasAccesses } from "../../analysis/access/traffic.ts";
import { loadUses } from "../../analysis/access/uses.ts";
import { inScope, places } from "../../analysis/gpu/scope.ts";
import { LOCATION } from "../../analysis/place.ts";
import type { Selection } from "../../analysis/selection.ts";
import type { Space } from "../../profile/spaces.ts";
import { number, type Result, stored, text, typed } from "../../profile/typed-sql.ts";
import { loadViews } from "./views.ts";

/** The largest blocks that were live between two events. */
export interface Stretch {
  from: number;
  to: number;
  blockCount: number;
  blocks: BlockLife[];
}

export interface GaugeLives {
  processId: number;
  space: Space;
  device: number | null;
  peak: number;
  /** The whole run and, if that is long, the events around the peak. */
  stretches: Stretch[];
}

type Gauge = Omit<GaugeLives, "peak" | "stretches">;

const MOST_GAUGES = 8;
const MOST_BLOCKS = 100;
const MOST_MARKS = 300;
const AROUND_PEAK = 200;

async function numberEvents({ database }: Selection, { processId, space, device }: Gauge): Promise<void> {
  await database.run(`
    CREATE OR REPLACE TEMP TABLE life_blocks AS FROM access_blocks
    WHERE process_id = ${processId} AND space = '${space}' AND device IS NOT DISTINCT FROM ${device};
    CREATE OR REPLACE TEMP TABLE life_events AS
    SELECT time_ns, row_number() OVER run AS event, sum(sum(change)) OVER run AS level FROM (
      SELECT start_ns AS time_ns, bytes AS change FROM life_blocks
      UNION ALL SELECT end_ns, -bytes FROM life_blocks WHERE end_ns IS NOT NULL
      UNION ALL SELECT start_ns, 0 FROM access_work WHERE process_id = ${processId})
    GROUP BY time_ns WINDOW run AS (ORDER BY time_ns)`);
}

const eventAt = (column: string): string => `(SELECT event FROM life_events WHERE time_ns = ${column})`;

/** Times are distorted, so places along a life count events: allocations, frees, launches, copies and memsets. */
const BLOCK_LIFE = {
  blockId: number(),
  ...LOCATION,
  ...stored("access_blocks", "bytes", "touchedBytes", "doubt", "useCount"),
  start: number(),
  end: number().orNull,
  firstUse: number(eventAt("first_use_ns")).orNull,
  lastUse: number(eventAt("last_use_ns")).orNull,
  blockCount: number("count(*) OVER ()"),
};
export type BlockLife = Omit<Result<typeof BLOCK_LIFE>, "blockCount"> & { uses: UseMark[]; heat: Touched[] };

/** One or more uses that fall on the same spot. The rest tells of the first. */
const USE_MARK = {
  blockId: number(),
  at: number("min(event)"),
  count: number("count(*)"),
  name: text("arg_min(coalesce(name, kind), event)"),
  kind: text<"read" | "write" | "transfer">(
    "arg_min(CASE WHEN kind <> 'kernel' THEN 'transfer' WHEN written_bytes > 0 THEN 'write' ELSE 'read' END, event)",
  ),
};
export type UseMark = Omit<Result<typeof USE_MARK>, "blockId">;

const HEAT = stored("access_heat", "blockId", "startByte", "bytes", "touchedBytes");
export type Touched = Omit<Result<typeof HEAT>, "blockId">;

async function stretchOf({ database }: Selection, { processId }: Gauge, from: number, to: number): Promise<Stretch> {
  const rows = await database.select(typed`
    SELECT ${BLOCK_LIFE} FROM (SELECT *, ${eventAt("start_ns")} AS start, ${eventAt("end_ns")} AS "end" FROM life_blocks)
    LEFT JOIN ${places()} USING (stack_id) WHERE doubt IS DISTINCT FROM 'segment' AND start <= ${to} AND coalesce("end" >= ${from}, true)
    ORDER BY bytes DESC, coalesce("end", ${to}) - start DESC, start LIMIT ${MOST_BLOCKS}`);
  const chosen = `process_id = ${processId} AND block_id IN (${[0, ...rows.map(({ blockId }) => blockId)]})`;
  const marks = await database.select(typed`
    SELECT ${USE_MARK} FROM timed_uses JOIN life_events USING (time_ns)
    LEFT JOIN (SELECT DISTINCT kernel_id, left(name, 200) AS name FROM gpu_kernel_names) USING (kernel_id)
    WHERE ${chosen} AND event BETWEEN ${from} AND ${to}
    GROUP BY block_id, (event - ${from}) * ${MOST_MARKS} // ${to - from + 1} ORDER BY 2`);
  const heat = await database.select(typed`SELECT ${HEAT} FROM access_heat WHERE ${chosen} ORDER BY 2`);
  const of = <T extends { blockId: number }>(parts: T[], id: number): Omit<T, "blockId">[] =>
    parts.filter(({ blockId }) => blockId === id).map(({ blockId: _, ...part }) => part);
  const blocks = rows.map(({ blockCount: _, ...row }) => ({
    ...row,
    uses: of(marks, row.blockId),
    heat: of(heat, row.blockId),
  }));
  return { from, to, blockCount: rows[0]?.blockCount ?? 0, blocks };
}

async function loadLives(selection: Selection): Promise<GaugeLives[]> {
  const gauges = await selection.database.select(typed`
    SELECT ${{ processId: number(), space: text<Space>(), device: number().orNull }} FROM ${inScope(selection, "access_blocks")}
    WHERE doubt IS DISTINCT FROM 'segment' GROUP BY ALL ORDER BY sum(bytes) DESC, 1, 2, 3 LIMIT ${MOST_GAUGES}`);
  const lives: GaugeLives[] = [];
  for (const gauge of gauges) {
    await numberEvents(selection, gauge);
    const { peak, count } = await selection.database.selectOne(typed`
      SELECT ${{ peak: number("first(event ORDER BY level DESC, event)"), count: number("count(*)") }} FROM life_events`);
    const stretches = [await stretchOf(selection, gauge, 0, count + 1)];
    if (count > 4 * AROUND_PEAK) {
      stretches.push(
        await stretchOf(selection, gauge, Math.max(peak - AROUND_PEAK, 0), Math.min(peak + AROUND_PEAK, count + 1)),
      );
    }
    lives.push({ ...gauge, peak, stretches });
  }
  return lives;
}

/** Null without `--trace kernel-access`. */
export async function loadAccess(selection: Selection) {
  if (!(await hasAccesses(selection))) return null;
  await loadUses(selection);
  const tables = await loadViews(selection, ["access", "access-line", "access-kernel", "access-block"]);
  return { lives: await loadLives(selection), tables };
}
