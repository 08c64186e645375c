/** The blocks of each GPU with their uses, for the rules that would change their lives or sizes. */

import { PER_GPU_SPACES, type Space } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { number, text, typed } from "../../profile/typed-sql.ts";
import { inScope, places } from "../gpu/scope.ts";
import { perSelection } from "../per-selection.ts";
import type { Selection } from "../selection.ts";
import { isInLibrary } from "./libraries.ts";
import { type Relief, Replay } from "./replay.ts";
import { loadUses } from "./uses.ts";

export interface Life {
  blockId: number;
  lineId: number;
  bytes: number;
  neededBytes: number;
  startNs: number;
  /** Infinity if it was never freed. */
  endNs: number;
  /** NaN if it was never used. */
  firstUseNs: number;
  lastUseNs: number;
  /** When all its uses had ended. A kernel may run on while the program allocates. */
  doneNs: number;
}

/** One space on one GPU of one process. */
export interface Lives {
  processId: number;
  space: Space;
  device: number;
  replay: Replay;
  /** The blocks of which every use is known, and whose life the user's code decides. */
  judged: Life[];
  /** The ids of the blocks whose use was under way at the peak. */
  busyAtPeak: Set<number>;
}

/** A use takes this long in a replay, so that the blocks of one launch are all held at once. */
const USE_NS = 1;

export const beforeFirstUse = ({ startNs, firstUseNs, bytes }: Life): Relief => ({
  fromNs: startNs,
  untilNs: firstUseNs,
  bytes,
});

export const afterUse = (useNs: number, untilNs: number, bytes: number): Relief => ({
  fromNs: useNs + USE_NS,
  untilNs,
  bytes,
});

export const throughout = ({ startNs, endNs }: Life, bytes: number): Relief => ({
  fromNs: startNs,
  untilNs: endNs,
  bytes,
});

export const isUsed = ({ firstUseNs }: Life): boolean => !Number.isNaN(firstUseNs);

const COLUMNS = [
  "block_id, line_id, stack_id, bytes, needed_bytes, start_ns, coalesce(end_ns::DOUBLE, 'Infinity')",
  "first_use_ns, last_use_ns, done_ns, doubt IS NULL AND is_users",
];

async function livesIn(selection: Selection, gauge: Pick<Lives, "processId" | "space" | "device">): Promise<Lives> {
  const [blockId, lineId, stackId, bytes, neededBytes, startNs, endNs, firstUseNs, lastUseNs, doneNs, isKnown] =
    await selection.database.numbers(`
      SELECT coalesce(COLUMNS(*)::DOUBLE, 'NaN') FROM (
        SELECT ${COLUMNS} FROM access_blocks LEFT JOIN ${places()} USING (stack_id)
        LEFT JOIN (SELECT process_id, block_id, max(done_ns) AS done_ns FROM timed_uses GROUP BY ALL) USING (process_id, block_id)
        WHERE process_id = ${gauge.processId} AND space = '${gauge.space}' AND device = ${gauge.device}
        ORDER BY block_id)`);
  const all = Array.from(blockId!, (id, row) => ({
    blockId: id,
    lineId: lineId![row]!,
    bytes: bytes![row]!,
    neededBytes: neededBytes![row]!,
    startNs: startNs![row]!,
    endNs: endNs![row]!,
    firstUseNs: firstUseNs![row]!,
    lastUseNs: lastUseNs![row]!,
    doneNs: doneNs![row]!,
  }));
  // Libraries reserve room for the largest call that may come, and keep it.
  const ofLibraries = new Set([...new Set(stackId)].filter((id) => isInLibrary(selection, id)));
  const judged = all.filter((_, row) => isKnown![row] === 1 && !ofLibraries.has(stackId![row]!));
  const replay = new Replay(all);
  const [busy] = await selection.database.numbers(`
    SELECT block_id::DOUBLE FROM timed_uses
    WHERE process_id = ${gauge.processId} AND block_id IS NOT NULL AND ${replay.peakNs} BETWEEN time_ns AND done_ns`);
  return { ...gauge, replay, judged, busyAtPeak: new Set(busy) };
}

/** A job's ranks are much alike, and replays take time. */
const MOST_GAUGES = 16;

/** The largest first. */
export const allLives = perSelection(async (selection): Promise<Lives[]> => {
  const gauges = await selection.database.select(typed`
    SELECT ${{ processId: number(), space: text<Space>(), device: number() }} FROM selected_peaks
    SEMI JOIN (FROM ${inScope(selection, "access_blocks")} WHERE doubt IS NULL) USING (process_id, space, device)
    WHERE space IN ${sqlList(PER_GPU_SPACES)} ORDER BY peak_bytes DESC, 1, 2, 3 LIMIT ${MOST_GAUGES}`);
  await loadUses(selection);
  const lives: Lives[] = [];
  for (const gauge of gauges) lives.push(await livesIn(selection, gauge));
  return lives;
});
