import { copyPatterns } from "../../analysis/gpu/copy-patterns.ts";
import { graphs } from "../../analysis/gpu/graphs.ts";
import { limitNote } from "../../analysis/gpu/links.ts";
import { managedBlocks } from "../../analysis/gpu/managed.ts";
import { gpuOverview } from "../../analysis/gpu/overview.ts";
import { inScope, recorded } from "../../analysis/gpu/scope.ts";
import { streams } from "../../analysis/gpu/streams.ts";
import { transfersByLine, transfersByRange, transfersBySize } from "../../analysis/gpu/transfers.ts";
import { calls, kernels, libraryCalls } from "../../analysis/gpu/work.ts";
import type { Selection } from "../../analysis/selection.ts";
import { DRIVER_SPACES, type Space } from "../../profile/spaces.ts";
import { sqlText } from "../../profile/sql.ts";
import { doubles, MOST_ROWS } from "./dataset.ts";

const SOME = { limit: MOST_ROWS };

/** Null where there is no timeline. */
export async function loadTransfers(selection: Selection) {
  const directions = (await gpuOverview(selection))?.directions;
  if (!directions) return null;
  return {
    directions,
    limitNote: limitNote(directions),
    bySize: await transfersBySize(selection),
    byLine: await transfersByLine(selection, SOME),
    byRange: await transfersByRange(selection, SOME),
    patterns: await copyPatterns(selection, SOME),
    managed: await managedBlocks(selection, SOME),
  };
}

export async function loadWork(selection: Selection) {
  if (!(await recorded(selection)).timeline) return null;
  return {
    kernels: await kernels(selection, SOME),
    calls: await calls(selection, SOME),
    libraryCalls: await libraryCalls(selection, SOME),
    streams: await streams(selection, SOME),
    graphs: await graphs(selection, SOME),
  };
}

/** The blocks of one process on one device that have an address, in the order of those. */
export interface Placements {
  processId: number;
  device: number | null;
  peakNs: number;
  endNs: number;
  columns: Record<"address" | "bytes" | "startNs" | "endNs" | "inPages", Float64Array>;
  /** The location that each is blamed on. */
  user: Int32Array;
  caller: Int32Array;
  /** Of a pool: what it reserved, likewise in order, and when it stopped logging every block, if it did. */
  segments?: Record<"address" | "bytes" | "startNs" | "endNs" | "joins", Float64Array>;
  loggedUntilNs?: number | null;
}

type Owner = Pick<Placements, "processId" | "device" | "peakNs" | "endNs">;

const ofOwner = ({ processId, device }: Owner): string =>
  `process_id = ${processId} AND device IS NOT DISTINCT FROM ${device}`;

/** A pool logs its first blocks, and besides keeps those of its peak. */
const POOL_BLOCKS = `(
  SELECT DISTINCT ON (process_id, address, start_ns) process_id, device, stack_id, address, b.bytes, start_ns, end_ns, false AS in_pages
  FROM (FROM blocks UNION ALL BY NAME SELECT * EXCLUDE (device) FROM pool_blocks) b
  JOIN selected_sites USING (process_id, site) WHERE space = 'pool' AND b.bytes > 0)`;

export async function loadPlacements(selection: Selection, space: Space): Promise<Placements[]> {
  const { database } = selection;
  const placed =
    space === "pool"
      ? POOL_BLOCKS
      : `(SELECT *, kind <> 'registered' AS in_pages FROM ${inScope(selection, "gpu_allocations")}
        WHERE space = ${sqlText(space)} AND address IS NOT NULL AND bytes > 0)`;
  const owners = await database.rows<Owner>(
    `SELECT process_id AS "processId", a.device, coalesce(peak_ns, p.end_ns) AS "peakNs", p.end_ns AS "endNs"
     FROM (SELECT DISTINCT process_id, device FROM ${placed}) a JOIN selected_processes p USING (process_id)
     LEFT JOIN (SELECT process_id AS owner, device, peak_ns FROM selected_peaks WHERE space = $space) g
       ON owner = process_id AND g.device IS NOT DISTINCT FROM a.device
     ORDER BY p.start_ns, process_id, a.device`,
    { space },
  );
  const all: Placements[] = [];
  for (const owner of owners) {
    const blamed = ["user", "caller"].map((blame) => `coalesce(${blame}_location, 0)`);
    const [address, bytes, startNs, endNs, inPages, user, caller] = await database.numbers(`
      SELECT ${doubles(["address", "bytes", "start_ns", "end_ns", "in_pages", ...blamed])}
      FROM ${placed} LEFT JOIN (FROM blame WHERE on_gpu = ${DRIVER_SPACES.includes(space)}) USING (stack_id)
      WHERE ${ofOwner(owner)} ORDER BY address`);
    const columns = { address: address!, bytes: bytes!, startNs: startNs!, endNs: endNs!, inPages: inPages! };
    const pool = space === "pool" && (await loadReserve(selection, owner));
    all.push({ ...owner, ...pool, columns, user: new Int32Array(user!), caller: new Int32Array(caller!) });
  }
  return all;
}

async function loadReserve(
  { database }: Selection,
  owner: Owner,
): Promise<Pick<Placements, "segments" | "loggedUntilNs">> {
  const [address, bytes, startNs, endNs, joins] = await database.numbers(`
    SELECT ${doubles(["address", "bytes", "start_ns", "end_ns", "kind = 'virtual'"])}
    FROM pool_segments LEFT JOIN (SELECT process_id, allocation_id, kind FROM gpu_allocations) USING (process_id, allocation_id)
    WHERE ${ofOwner(owner)} AND address NOTNULL ORDER BY address`);
  const sites = `(FROM selected_sites WHERE space = 'pool' AND ${ofOwner(owner)})`;
  const [logged] = await database.rows<{ untilNs: number | null }>(`
    SELECT if(count(*) < (SELECT sum(count) FROM ${sites}), coalesce(max(start_ns), 0), NULL) AS "untilNs"
    FROM blocks SEMI JOIN ${sites} USING (process_id, site)`);
  const segments = { address: address!, bytes: bytes!, startNs: startNs!, endNs: endNs!, joins: joins! };
  return { segments, loggedUntilNs: logged!.untilNs };
}
