import { copyPatterns } from "../../analysis/gpu/copy-patterns.ts";
import { graphs } from "../../analysis/gpu/graphs.ts";
import { limitNote } from "../../analysis/gpu/links.ts";
import { managedBlocks } from "../../analysis/gpu/managed.ts";
import { gpuOverview } from "../../analysis/gpu/overview.ts";
import { recorded } from "../../analysis/gpu/scope.ts";
import { streams } from "../../analysis/gpu/streams.ts";
import { transfersByLine, transfersByRange, transfersBySize } from "../../analysis/gpu/transfers.ts";
import { calls, kernels, libraryCalls } from "../../analysis/gpu/work.ts";
import type { Selection } from "../../analysis/selection.ts";
import { MOST_ROWS } from "./dataset.ts";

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
