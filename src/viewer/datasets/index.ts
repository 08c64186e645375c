/** To show something new, add its dataset here, a query in ../queries/index.ts and a page in ../page/pages/index.ts. */
import { binaries, variables } from "../../analysis/globals.ts";
import type { Scope } from "../../analysis/selection.ts";
import { groupSites } from "../../analysis/sites.ts";
import { commonSizes, lifetimesBySize, sizeHistogram, sizesOverTime } from "../../analysis/sizes.ts";
import { stackFrames } from "../../analysis/stack-use.ts";
import { threadRows } from "../../analysis/threads.ts";
import { type Dataset, MOST_ROWS, perScope, perSpace } from "./dataset.ts";
import { loadEvents } from "./events.ts";
import { loadPlacements, loadPools, loadTransfers, loadWork } from "./gpu.ts";
import { loadLevels, loadOutline, loadResident } from "./outline.ts";
import { loadBlocks, loadHistory, loadSites } from "./sites.ts";
import { loadSummary } from "./summary.ts";
import { treeOf } from "./tree.ts";

const withoutStacks = <T>(load: (scope: Scope) => Promise<T>): Dataset<T> => ({
  per: "scope",
  load: (context) => context.withScope(load),
});

export const DATASETS = {
  outline: withoutStacks(loadOutline),
  levels: withoutStacks(loadLevels),
  resident: withoutStacks(loadResident),
  events: withoutStacks(loadEvents),
  summary: perScope(loadSummary),
  tree: { ...perScope(async (selection) => treeOf(selection)), per: "profile" },
  sites: perSpace(loadSites),
  history: perSpace(loadHistory),
  blocks: perSpace(loadBlocks),
  sizes: perSpace(async (selection, space) => ({
    classes: await sizeHistogram(selection, space),
    common: await commonSizes(selection, space, MOST_ROWS),
    lifetimes: await lifetimesBySize(selection, space),
    overTime: await sizesOverTime(selection, space),
    estimated: selection.isEstimated(space),
  })),
  resizes: perSpace(async (selection, space) => {
    const lines = await groupSites(selection, { space, by: "line", sort: "growCount", limit: MOST_ROWS });
    return lines.filter(({ reallocCount, copyCount }) => reallocCount + copyCount > 0);
  }),
  threads: perSpace(async (selection, space) => ({
    threads: await threadRows(selection, space),
    estimated: selection.isEstimated(space),
  })),
  stackUse: perScope((selection) => stackFrames(selection)),
  globals: perScope(async (selection) => ({
    binaries: await binaries(selection),
    variables: await variables(selection, 0, MOST_ROWS),
  })),
  transfers: perScope(loadTransfers),
  work: perScope(loadWork),
  placements: perSpace(loadPlacements),
  pools: perScope(loadPools),
} satisfies Record<string, Dataset<unknown>>;

export type DatasetName = keyof typeof DATASETS;
export type DatasetValue<Name extends DatasetName> = Awaited<ReturnType<(typeof DATASETS)[Name]["load"]>>;
