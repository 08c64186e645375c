import { byName, type ColumnsOf, number, type Result, selectList, text, typed } from "../../profile/typed-sql.ts";
import type { Blame } from "../blame/blame.ts";
import type { LocationIndex } from "../call-tree.ts";
import { NO_PLACE, placeOf } from "../place.ts";
import type { Selection } from "../selection.ts";
import type { GroupLabel, Place } from "../sites.ts";
import { NUMA_EVENTS, NUMA_FIGURES, type NumaFigures, type NumaMetricName } from "./metrics.ts";

export type NumaGrouping =
  "function" | "line" | "stack" | "module" | "thread" | "process" | "allocation" | "instruction";

export interface NumaQuery {
  by: NumaGrouping;
  blame?: Blame;
  sort?: NumaMetricName;
  /** 0 for all rows. */
  limit?: number;
  /** Gives the rows, up to the limit, of each thread apart. */
  perThread?: boolean;
}

export interface NumaGroup extends GroupLabel, NumaFigures {
  thread?: number;
  name?: string;
  /** In its module's file. */
  address?: number | null;
  instruction?: string | null;
  /** Of an allocation: where most of its bytes were first touched. */
  firstTouch?: Place | null;
}

type Keys = Partial<ColumnsOf<{ key: number | null; stackId: number; processId: number; thread: number }>>;

/** Expressions over an event `e` and its location `l`, by the name that they have in a row. */
const KEYS: Record<NumaGrouping, Keys> = {
  function: { key: number("l.function_id") },
  line: { key: number("l.line_id") },
  module: { key: number("l.module_id") },
  allocation: { key: number("l.line_id").orNull },
  stack: { stackId: number("e.stack_id") },
  instruction: { key: number("l.frame_id") },
  process: { processId: number("e.process_id") },
  thread: { processId: number("e.process_id"), thread: number("e.thread") },
};

/** A join that gives each event `e` the blame `b` of its stack. */
export const BLAME_OF_EVENT = "JOIN blame b ON b.stack_id = e.stack_id AND NOT b.on_gpu";

function locationJoin({ by, blame = "user" }: NumaQuery): string {
  if (by === "allocation") {
    return `LEFT JOIN selected_sites s ON s.process_id = e.process_id AND s.site = e.site
      LEFT JOIN locations l ON l.location = s.${blame}_location`;
  }
  if (by !== "instruction") return `JOIN locations l ON l.location = b.${blame}_location`;
  return "JOIN stacks t ON t.stack_id = e.stack_id JOIN locations l ON l.frame_id = t.frame_id AND l.inline_depth = 0";
}

export function placeAt({ tree }: Selection, location: LocationIndex): Place {
  return placeOf(tree.locations[location]!);
}

const GROUP = {
  location: number("first(location ORDER BY place_count DESC NULLS LAST, place_bytes DESC, location)").orNull,
  touchLocation: number("arg_max(own_location, place_bytes)").orNull,
  ...NUMA_FIGURES,
};
type Row = Result<Keys & typeof GROUP>;

/** Accesses and first touches by the code that made them, by their thread, or by the allocation that they reached. */
export async function groupNuma(selection: Selection, query: NumaQuery): Promise<NumaGroup[]> {
  const { by, blame = "user", sort = "crossNodeAccesses", limit, perThread } = query;
  const chosen = { ...KEYS[by], ...(perThread && KEYS.thread) };
  const order = `ORDER BY "${sort}" DESC NULLS LAST, accesses DESC, "firstTouchBytes" DESC`;
  const names = Object.keys(chosen).map((name) => `"${name}"`);
  const rows = await selection.database.select(typed`
    WITH events AS (
      SELECT ${selectList(chosen)}, l.location, b.${blame}_location AS own_location, e.* EXCLUDE (process_id, stack_id, thread)
      FROM ${NUMA_EVENTS} e ${BLAME_OF_EVENT} ${locationJoin(query)}
    ), weighed AS (
      SELECT *, sum(count) OVER (PARTITION BY ${names}, location) AS place_count,
        sum(bytes) OVER (PARTITION BY ${names}, own_location) AS place_bytes
      FROM events)
    SELECT ${{ ...byName(chosen), ...GROUP }} FROM weighed GROUP BY ${names}
    ${limit ? `QUALIFY row_number() OVER (${perThread ? 'PARTITION BY "processId", thread' : ""} ${order}, ${names}) <= ${limit}` : ""}
    ${order}, ${names}`);
  const details = await detailsOf(selection, by, rows);
  return rows.map((row) => {
    const { key: _, location: _location, touchLocation: _touch, ...figures } = row;
    return { ...labelOf(selection, by, row), ...details(row), ...figures };
  });
}

function labelOf(
  selection: Selection,
  by: NumaGrouping,
  { location, touchLocation, stackId, processId }: Row,
): GroupLabel & Partial<NumaGroup> {
  const { tree, processes } = selection;
  if (by === "process" || by === "thread") {
    const { host, pid, rank, command } = processes.find((process) => process.processId === processId)!;
    return { ...NO_PLACE, host, pid, rank, command };
  }
  const place = location === null ? NO_PLACE : placeAt(selection, location);
  if (by === "module") return { ...NO_PLACE, module: place.module };
  if (by === "allocation")
    return { ...place, firstTouch: touchLocation === null ? null : placeAt(selection, touchLocation) };
  if (stackId === undefined) return place;
  return { ...place, stack: tree.path(tree.nodeOf(stackId)).map((at) => placeAt(selection, at)) };
}

/** What threads are called, and what instructions say. */
async function detailsOf(
  { database }: Selection,
  by: NumaGrouping,
  rows: Row[],
): Promise<(row: Row) => Partial<NumaGroup>> {
  if (by === "thread") {
    const threads = await database.select(typed`
      SELECT ${{ id: text("process_id || ' ' || thread"), name: text() }}
      FROM threads SEMI JOIN selected_processes USING (process_id)`);
    const names = new Map(threads.map(({ id, name }) => [id, name]));
    return ({ processId, thread }) => ({ name: names.get(`${processId} ${thread}`) ?? "" });
  }
  if (by !== "instruction" || rows.length === 0) return () => ({});
  const columns = {
    key: number("frame_id"),
    address: number("coalesce(i.address, f.address)").orNull,
    instruction: text("i.text").orNull,
  };
  const found = await database.select(typed`
    SELECT ${columns} FROM frames f LEFT JOIN numa_instructions i ON ${HOLDS_FRAME}
    WHERE inline_depth = 0 AND frame_id IN (${rows.map(({ key }) => key!)})`);
  const byFrame = new Map(found.map(({ key, ...details }) => [key, details]));
  return ({ key }) => byFrame.get(key!) ?? {};
}

/** The instruction `i` is the one at the frame `f`. */
export const HOLDS_FRAME = "i.module_id = f.module_id AND f.address >= i.address AND f.address < i.address + i.bytes";
