import type { Space } from "../profile/spaces.ts";
import { accessRows } from "./access/top.ts";
import { isAccessView } from "./access/views.ts";
import type { Blame } from "./blame/blame.ts";
import { defaultSpace } from "./default-space.ts";
import { gpuRows } from "./gpu/top.ts";
import { isGpuView } from "./gpu/views.ts";
import { binaries, variables } from "./host/globals.ts";
import { commonSizes, lifetimesBySize, sizeHistogram, sizesOverTime } from "./host/sizes.ts";
import { stackFrames } from "./host/stack-use.ts";
import { threadRows } from "./host/threads.ts";
import { numaRows } from "./numa/table.ts";
import { isNumaQuestion, isNumaView } from "./numa/views.ts";
import type { Selection } from "./selection.ts";
import { groupSites, groupSitesIn, type SiteGrouping } from "./sites.ts";
import { timeRows } from "./timeline.ts";
import { checkQuestion, isSiteView, type OtherView, type TopQuestion } from "./top-question.ts";
import { resolveWindow, type Window } from "./window.ts";

export type TopRow = Readonly<Record<string, unknown>>;

export interface TopTable {
  space: Space;
  /** The metric that the rows are ordered by; undefined for a view with an order of its own. */
  sort: string | undefined;
  window: Window | undefined;
  rows: TopRow[];
  /** The limit left rows out. */
  isCut: boolean;
  /** What a reader of the rows has to know, or why there are none. */
  notes?: string[];
}

const NO_PLACE = { function: null, file: null, line: null };
const DEFAULT_LIMIT = 20;
const MOST_TIME_STEPS = 10_000;

const OTHER_ROWS: Record<OtherView, (selection: Selection, space: Space, limit: number) => Promise<object[]>> = {
  thread: async (selection, space) => (await threadRows(selection, space)).map((row) => ({ ...NO_PLACE, ...row })),
  size: (selection, space) => commonSizes(selection, space),
  "size-class": sizeHistogram,
  lifetime: lifetimesBySize,
  "size-over-time": sizesOverTime,
  time: (selection, space, limit) => timeRows(selection, space, Math.min(limit || MOST_TIME_STEPS, MOST_TIME_STEPS)),
  variable: (selection) => variables(selection),
  binary: binaries,
  "stack-use": (selection) => stackFrames(selection),
};

/** These are whole pictures, which a limit would spoil. */
const UNLIMITED: string[] = ["size-class", "lifetime", "size-over-time", "address"];

export async function topTable(selection: Selection, question: TopQuestion): Promise<TopTable> {
  checkQuestion(question);
  const { by, from } = question;
  const to = question.at ?? question.to;
  const space = question.space ?? defaultSpace(selection);
  const limit = question.limit ?? (UNLIMITED.includes(by) ? 0 : DEFAULT_LIMIT);
  if (isNumaView(by) || isNumaQuestion(question)) {
    const { rows, sort, notes } = await numaRows(selection, { ...question, limit: limit && limit + 1 });
    return { space, sort, window: undefined, notes, ...cut(rows as TopRow[], limit) };
  }
  if (isGpuView(by) || isAccessView(by)) {
    const query = { ...question, limit: limit && limit + 1 };
    const { rows, notes } = await (isGpuView(by) ? gpuRows(selection, by, query) : accessRows(selection, by, query));
    return { space, sort: question.sort, window: undefined, notes, ...cut(rows as TopRow[], limit) };
  }
  const window = from === undefined && to === undefined ? undefined : await resolveWindow(selection, space, from, to);
  const sort = question.sort ?? (isSiteView(by) ? defaultSort(by, question, window) : undefined);
  const rows = isSiteView(by)
    ? await siteRows(selection, { ...question, by, space, sort, limit: limit && limit + 1 }, window)
    : sorted(await otherRows(selection, by, space, limit), sort);
  return { space, sort, window, ...cut(rows, limit) };
}

function cut(rows: TopRow[], limit: number): Pick<TopTable, "rows" | "isCut"> {
  const isCut = limit > 0 && rows.length > limit;
  return { rows: isCut ? rows.slice(0, limit) : rows, isCut };
}

interface SiteQuestion {
  by: SiteGrouping;
  space: Space;
  sort: string | undefined;
  limit: number;
  blame?: Blame;
}

async function siteRows(selection: Selection, query: SiteQuestion, window: Window | undefined): Promise<TopRow[]> {
  if (!window) return (await groupSites(selection, query)).map((row) => ({ ...row }));
  const { fromNs, toNs, resolutionNs } = window;
  return (await groupSitesIn(selection, query, window)).map((row) => ({ ...row, fromNs, toNs, resolutionNs }));
}

async function otherRows(selection: Selection, by: OtherView, space: Space, limit: number): Promise<TopRow[]> {
  const rows = await OTHER_ROWS[by](selection, space, limit);
  const estimated = selection.isEstimated(space);
  return rows.map((row) => ("count" in row ? { ...row, estimated } : { ...row }));
}

function defaultSort(by: SiteGrouping, { at }: TopQuestion, window: Window | undefined): string {
  if (window) return at === undefined ? "bytes" : "liveBytes";
  return by === "process" || by === "device" ? "peakBytes" : "atPeakBytes";
}

function sorted(rows: TopRow[], metric: string | undefined): TopRow[] {
  return metric === undefined ? rows : rows.toSorted((a, b) => Number(b[metric]) - Number(a[metric]));
}
