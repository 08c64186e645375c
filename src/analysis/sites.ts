import type { Space } from "../profile/spaces.ts";
import type { Blame } from "./blame.ts";
import type { Location } from "./call-tree.ts";
import { type MetricTable, RUN_METRICS, type RunMetrics, WINDOW_METRICS, type WindowMetrics } from "./metrics.ts";
import type { Selection } from "./selection.ts";
import { sitesIn, type Window } from "./window.ts";

export interface Place {
  function: string | null;
  file: string | null;
  line: number | null;
  module: string | null;
}

/** What names a row. The optional parts come with their grouping. */
export interface GroupLabel extends Place {
  stackId?: number;
  /** Innermost first. */
  stack?: Place[];
  host?: string;
  pid?: number;
  rank?: number | null;
  command?: string;
  device?: number | null;
  /** The process's or device's own peak. */
  peakBytes?: number;
  /** A phase named through tidemark.h. */
  range?: string | null;
}

export type SiteGroup = GroupLabel & RunMetrics;
export type WindowGroup = GroupLabel & WindowMetrics;

interface Grouping {
  /** Columns of a site, its location and its process. */
  keys: string[];
  /** Columns that are shown besides: those of the site that allocated most. */
  shown?: string[];
  /** For --inclusive: locations with the same key are one group. */
  keyOf?: (location: Location) => string;
  hasOwnPeak?: boolean;
}

/** A function with no source file is told from its namesakes by its module. */
const FUNCTION_KEYS = ["function", "file", "fileless_module"];
const functionKey = ({ function: name, file, module }: Location): string => `${name}\0${file ?? module}`;

const GROUPINGS = {
  function: { keys: FUNCTION_KEYS, shown: ["line", "module"], keyOf: functionKey },
  line: { keys: [...FUNCTION_KEYS, "line"], shown: ["module"], keyOf: (at) => `${functionKey(at)}\0${at.line}` },
  stack: { keys: ["stackId"], shown: ["function", "file", "line", "module"] },
  module: { keys: ["module"], keyOf: (at) => at.module ?? "" },
  process: { keys: ["processId"], shown: ["host", "pid", "rank", "command"], hasOwnPeak: true },
  device: { keys: ["host", "device"], hasOwnPeak: true },
  range: { keys: ["range"] },
} satisfies Record<string, Grouping>;

export type SiteGrouping = keyof typeof GROUPINGS;
export const SITE_GROUPINGS = Object.keys(GROUPINGS) as SiteGrouping[];

export interface SiteQuery {
  space: Space;
  by: SiteGrouping;
  blame?: Blame;
  /** Charges every function, line or module on a stack, once each. */
  inclusive?: boolean;
  /** The metric to order by, largest first. */
  sort?: string;
  /** 0 for all rows. */
  limit?: number;
  /** An SQL condition on the metrics of a group. */
  having?: string;
}

export function canBeInclusive(by: string): boolean {
  return by in GROUPINGS && "keyOf" in GROUPINGS[by as SiteGrouping];
}

export function groupSites(selection: Selection, query: SiteQuery): Promise<SiteGroup[]> {
  return group(selection, { sort: "atPeakBytes", ...query }, "selected_sites", RUN_METRICS);
}

/** Leaves out the groups that neither did nor held anything in the window. */
export function groupSitesIn(selection: Selection, query: SiteQuery, window: Window): Promise<WindowGroup[]> {
  const having = `count > 0 OR "freedCount" > 0 OR "liveBytes" > 0`;
  return group(selection, { sort: "liveBytes", ...query, having }, sitesIn(window), WINDOW_METRICS);
}

async function group<T extends GroupLabel>(
  selection: Selection,
  query: SiteQuery,
  sites: string,
  metrics: MetricTable,
): Promise<T[]> {
  const grouping: Grouping = GROUPINGS[query.by];
  const keys = grouping.keys.map((key) => `"${key}"`);
  const shown = (grouping.shown ?? []).map((column) => `"${column}"`);
  const visibleKeys = keys.filter((key) => key !== '"fileless_module"');
  const entries = Object.entries(metrics);
  const within = entries.flatMap(([name, { within }]) => (within ? [`${within} AS "m_${name}"`] : []));
  const across = entries.map(([name, metric]) => `${metric.across.replaceAll("@", `g."${name}"`)} AS "${name}"`);
  const location = await chargedLocation(selection, query, grouping);
  const rows = await selection.database.rows<T>(
    `WITH charged AS (
       SELECT s.*, s.stack_id AS "stackId", s.process_id AS "processId", p.command, s.phase AS "range",
         l.function, l.file, l.line, l.module, if(l.file IS NULL, l.module, NULL) AS fileless_module
       FROM (FROM ${sites} WHERE space = $space) s ${location}
       JOIN selected_processes p ON p.process_id = s.process_id
     ), per_gauge AS (
       SELECT ${[...keys, ...shown.map((column) => `arg_max(${column}, bytes) AS ${column}`), ...within]},
         any_value(gauge_peak_bytes) AS gauge_peak_bytes
       FROM charged GROUP BY ${keys}, process_id, device
     )
     SELECT * FROM (
       SELECT ${[...visibleKeys, ...shown.map((column) => `arg_max(${column}, g.m_bytes) AS ${column}`)]},
         ${grouping.hasOwnPeak ? `max(gauge_peak_bytes) AS "peakBytes",` : ""}
         ${across.join(", ").replaceAll('g."', 'g."m_')}
       FROM per_gauge g GROUP BY ${keys})
     WHERE ${query.having ?? "true"}
     ORDER BY "${query.sort}" DESC NULLS LAST, bytes DESC, count DESC, ${visibleKeys}
     ${query.limit ? `LIMIT ${query.limit}` : ""}`,
    { space: query.space },
  );
  return rows.map((row) => ({
    ...{ function: null, file: null, line: null, module: null },
    ...row,
    ...(row.stackId !== undefined && { stack: placesOf(selection, row.stackId) }),
  }));
}

function placesOf({ tree }: Selection, stackId: number): Place[] {
  return tree.path(tree.nodeOf(stackId)).map((at) => {
    const { function: name, file, line, module } = tree.locations[at]!;
    return { function: name, file, line, module };
  });
}

/** The joins that give each site `s` its locations `l`. */
async function chargedLocation(selection: Selection, query: SiteQuery, { keyOf }: Grouping): Promise<string> {
  if (!query.inclusive || !keyOf) return `JOIN locations l ON l.location = s.${query.blame ?? "user"}_location`;
  const { database, tree } = selection;
  const groups = new Map<string, number>();
  const groupOf = tree.locations.map((location) => {
    const key = keyOf(location);
    return groups.get(key) ?? groups.set(key, groups.size).get(key)!;
  });
  const lastCharged = new Int32Array(groups.size).fill(-1);
  const [stackIds] = await database.numbers("SELECT DISTINCT stack_id::DOUBLE FROM blame");
  const name = `charges_by_${query.by}`;
  const table = await database.createTable(name, { stack_id: "long", location: "int" }, "temporary");
  for (const [row, stackId] of stackIds!.entries()) {
    const path = tree.path(tree.nodeOf(stackId));
    for (const location of path.length > 0 ? path : [0]) {
      if (lastCharged[groupOf[location]!] === row) continue;
      lastCharged[groupOf[location]!] = row;
      table.add({ stack_id: stackId, location });
    }
  }
  table.close();
  return `JOIN ${name} c ON c.stack_id = s.stack_id JOIN locations l ON l.location = c.location`;
}
