/** The blocks of each GPU with their uses, for the rules that would change their lives or sizes. */

import type { Space } from "../../profile/spaces.ts";
import { inScope, perSelection, places } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import { type Relief, Replay } from "./replay.ts";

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
}

/** One space on one GPU of one process. */
export interface Lives {
  processId: number;
  space: Space;
  device: number;
  replay: Replay;
  /** The blocks of which every use is known, and whose life the user's code decides. */
  judged: Life[];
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

/** Libraries reserve room for the largest call that may come, and keep it. */
const LIBRARY_MODULE = /^lib(?:cublas|cudnn|cufft|cusolver|cusparse|curand|cutensor|nccl|nvshmem)/;
const LIBRARY_WORKSPACE = /^at::cuda::.*(?:Workspace|Handle)/;

function isLibrarysOwn({ tree }: Selection, stackId: number): boolean {
  return tree.path(tree.nodeOf(stackId)).some((at) => {
    const { function: name, module } = tree.locations[at]!;
    return LIBRARY_WORKSPACE.test(name) || LIBRARY_MODULE.test(module?.split("/").at(-1) ?? "");
  });
}

const COLUMNS = [
  "block_id, line_id, stack_id, bytes, needed_bytes, start_ns, coalesce(end_ns::DOUBLE, 'Infinity')",
  "first_use_ns, last_use_ns, doubt IS NULL AND is_users",
];

async function livesIn(selection: Selection, gauge: Pick<Lives, "processId" | "space" | "device">): Promise<Lives> {
  const [blockId, lineId, stackId, bytes, neededBytes, startNs, endNs, firstUseNs, lastUseNs, isKnown] =
    await selection.database.numbers(`
      SELECT coalesce(COLUMNS(*)::DOUBLE, 'NaN') FROM (
        SELECT ${COLUMNS} FROM access_blocks LEFT JOIN ${places()} USING (stack_id)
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
  }));
  const ofLibraries = new Set([...new Set(stackId)].filter((id) => isLibrarysOwn(selection, id)));
  const judged = all.filter((_, row) => isKnown![row] === 1 && !ofLibraries.has(stackId![row]!));
  return { ...gauge, replay: new Replay(all), judged };
}

/** A job's ranks are much alike, and replays take time. */
const MOST_GAUGES = 16;

/** The largest first. */
export const allLives = perSelection(async (selection): Promise<Lives[]> => {
  const gauges = await selection.database.rows<Pick<Lives, "processId" | "space" | "device">>(`
    SELECT process_id AS "processId", space, device FROM selected_peaks
    SEMI JOIN (FROM ${inScope(selection, "access_blocks")} WHERE doubt IS NULL) USING (process_id, space, device)
    WHERE space IN ('device', 'pool') ORDER BY peak_bytes DESC, 1, 2, 3 LIMIT ${MOST_GAUGES}`);
  const lives: Lives[] = [];
  for (const gauge of gauges) lives.push(await livesIn(selection, gauge));
  return lives;
});
