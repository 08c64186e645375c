import { UserError } from "../../errors.ts";
import { DRIVER_SPACES, type Space } from "../../profile/spaces.ts";
import type { Selection } from "../selection.ts";
import type { TopQuestion } from "../top-question.ts";
import { formatBytes, formatDuration, formatShare } from "../units.ts";
import { resolveWindow } from "../window.ts";
import { type AddressMap, addressMaps } from "./address-map.ts";
import { copyPatterns } from "./copy-patterns.ts";
import { graphNodes, graphs } from "./graphs.ts";
import { limitNote } from "./links.ts";
import { managedBlocks } from "./managed.ts";
import { type GpuQuery, recorded } from "./scope.ts";
import { streams } from "./streams.ts";
import { alikeCopies, directions, transfersByLine, transfersByRange, transfersBySize } from "./transfers.ts";
import { gpuVariables } from "./variables.ts";
import type { GpuView } from "./views.ts";
import { calls, kernels, libraryCalls } from "./work.ts";

export interface GpuRows {
  rows: object[];
  /** What a reader of the rows has to know, or why there are none. */
  notes: string[];
}

const ROWS: Record<
  Exclude<GpuView, "address" | "gpu-variable">,
  (selection: Selection, query: GpuQuery) => Promise<object[]>
> = {
  direction: directions,
  transfer: transfersByLine,
  "transfer-range": transfersByRange,
  "transfer-size": transfersBySize,
  copy: alikeCopies,
  "copy-pattern": copyPatterns,
  kernel: kernels,
  call: calls,
  "library-call": libraryCalls,
  stream: streams,
  graph: graphs,
  "graph-node": graphNodes,
  migration: managedBlocks,
};

/** What each view reads from the events rather than from the totals. */
const FROM_EVENTS: Partial<Record<GpuView, string>> = {
  direction: "Overlap and repeats cover",
  copy: "This table covers",
  "copy-pattern": "This table covers",
  stream: "Utilisation covers",
  graph: "This table covers",
  "graph-node": "This table covers",
};

export async function gpuRows(selection: Selection, by: GpuView, question: TopQuestion): Promise<GpuRows> {
  if (by === "address") return addressRows(selection, question);
  if (by === "gpu-variable") return { rows: await gpuVariables(selection, question), notes: [] };
  const { timeline, isPartial } = await recorded(selection);
  if (!timeline) return { rows: [], notes: ["It has no GPU timeline: that takes a CUDA program and --trace cuda."] };
  const rows = await ROWS[by](selection, question);
  const notes = [
    limitNote(rows),
    isPartial && FROM_EVENTS[by] && `${FROM_EVENTS[by]} only the events that the rolling window kept.`,
    by === "library-call" && rows.length === 0 && "Record them with --trace cublas,cudnn.",
  ];
  return { rows, notes: notes.filter((note) => typeof note === "string") };
}

async function addressRows(selection: Selection, { space = "device", at, blame, sort }: TopQuestion): Promise<GpuRows> {
  if (!DRIVER_SPACES.includes(space)) throw new UserError(`--by address goes with --space ${DRIVER_SPACES.join(", ")}`);
  const timeNs =
    at === undefined || at === "peak" ? undefined : (await resolveWindow(selection, space, undefined, at)).toNs;
  const maps = await addressMaps(selection, space, timeNs, blame);
  const rows = maps.flatMap(({ extents }) => extents);
  const when = timeNs === undefined ? "at its peak" : `at ${formatDuration(timeNs - selection.originNs)}`;
  return {
    rows: sort ? rows.sort((a, b) => b.bytes - a.bytes) : rows,
    notes: maps.map((map) => describeMap(map, space, when, selection.processes.length > 1)),
  };
}

function describeMap(map: AddressMap, space: Space, when: string, namesProcess: boolean): string {
  const { pid, device, liveBytes, holeBytes, largestHoleBytes, fragmentation } = map;
  const owner = `${device === null ? space : `${space} memory of GPU ${device}`}${namesProcess ? ` in pid ${pid}` : ""}`;
  const holes =
    holeBytes === 0
      ? "no holes"
      : `${formatBytes(holeBytes)} in holes of up to ${formatBytes(largestHoleBytes)}: ${formatShare(fragmentation)} fragmentation`;
  return `${owner} ${when}: ${formatBytes(liveBytes)} live, ${holes}.`;
}
