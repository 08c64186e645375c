/** What threads, resizes, sizes and training did in each step of the run, from which a query sums any interval. */

import { BLOCK_HISTORY, hasAllBlocks } from "../../analysis/block-history.ts";
import { LOCATION } from "../../analysis/place.ts";
import type { Scope, Selection } from "../../analysis/selection.ts";
import { sameGauge, selected } from "../../analysis/selection.ts";
import type { Space } from "../../profile/spaces.ts";
import { sqlText } from "../../profile/sql.ts";
import {
  byName,
  flag,
  number,
  type Result,
  type ResultColumns,
  selectList,
  text,
  typed,
} from "../../profile/typed-sql.ts";
import { doubles } from "./dataset.ts";

/** A row is what one of `keys` did in one step. Where only a step's end is known, it is its start too. */
export interface Steps<Key, Figure extends string> {
  keys: Key[];
  key: Int32Array;
  startNs: Float64Array;
  endNs: Float64Array;
  figures: Record<Figure, Float64Array>;
}

/** `keys` and `figures` are SQL over `rows`, by the name that they get, and `times` gives a step's start and end. */
export async function loadSteps<Key extends ResultColumns, Figure extends string>(
  { database }: Scope,
  rows: string,
  keys: Key,
  times: [string, string],
  figures: Record<Figure, string>,
): Promise<Steps<Result<Key>, Figure>> {
  const named = (columns: object): string[] => Object.entries(columns).map(([name, sql]) => `${sql} AS "${name}"`);
  const names = (columns: object): string[] => Object.keys(columns).map((name) => `"${name}"`);
  await database.run(`
    CREATE OR REPLACE TEMP TABLE viewed_steps AS
    SELECT dense_rank() OVER (ORDER BY ${names(keys)}) - 1 AS key_number, *
    FROM (SELECT ${selectList(keys)}, ${named({ step_start: times[0], step_end: times[1], ...figures })} FROM ${rows})`);
  const known = await database.select(
    typed`SELECT DISTINCT ON (key_number) ${byName(keys)} FROM viewed_steps ORDER BY key_number`,
  );
  const [key, startNs, endNs, ...columns] = await database.numbers(
    `SELECT ${doubles(["key_number", "step_start", "step_end", ...names(figures)])} FROM viewed_steps ORDER BY step_start`,
  );
  await database.run("DROP TABLE viewed_steps");
  const values = Object.fromEntries(Object.keys(figures).map((name, index) => [name, columns[index]!]));
  return { keys: known, key: new Int32Array(key!), startNs: startNs!, endNs: endNs!, figures: values as never };
}

/** For a history `h` that is joined with its process `p`. */
const STEP_END = "least(h.time_ns, p.end_ns)";
export const AT_STEP_END: [string, string] = [STEP_END, STEP_END];
export const WITH_PROCESS = "JOIN selected_processes p ON p.process_id = h.process_id";
export const FLOWS = { count: "h.count", bytes: "h.bytes", freedCount: "h.freed_count", freedBytes: "h.freed_bytes" };

/** A process that called exec has a first thread before and after. */
const THREAD = {
  host: text("p.host"),
  pid: number("p.pid"),
  thread: number("t.thread"),
  startNs: number("t.start_ns"),
};
export type ThreadKey = Result<typeof THREAD>;
const WITH_THREAD = `${WITH_PROCESS} JOIN threads t ON t.process_id = h.process_id AND t.thread = h.thread`;

export async function loadThreadSteps(scope: Scope, space: Space) {
  const history = (await hasAllBlocks(scope, space)) ? BLOCK_HISTORY : "thread_history";
  return loadSteps(
    scope,
    `${history} h JOIN selected_peaks g ON ${sameGauge("h", "g")} ${WITH_THREAD} WHERE h.space = ${sqlText(space)}`,
    { ...THREAD, goneNs: number("p.end_ns"), holdsPeak: flag("g.largest") },
    AT_STEP_END,
    FLOWS,
  );
}

export function loadCallSteps(scope: Scope) {
  return loadSteps(
    scope,
    `thread_call_history h ${WITH_THREAD}`,
    { ...THREAD, function: text("h.function") },
    AT_STEP_END,
    { count: "h.count", allocatorNs: "h.allocator_ns" },
  );
}

export function loadDepthSteps(scope: Scope) {
  return loadSteps(
    scope,
    `(SELECT DISTINCT process_id, thread, time_ns, stack_bytes FROM stack_history) h ${WITH_THREAD}`,
    THREAD,
    AT_STEP_END,
    { stackBytes: "h.stack_bytes" },
  );
}

/** As `stackFrames` has it, for each stack that was the deepest so far. */
export function loadFrameSteps(selection: Selection) {
  return loadSteps(
    selection,
    `(SELECT process_id, thread, time_ns, stack_bytes, function, file, module, arg_max(line, bytes) AS line, sum(bytes) AS bytes
      FROM stack_history JOIN (SELECT DISTINCT ON (frame_id) * FROM locations ORDER BY inline_depth DESC) USING (frame_id)
      GROUP BY ALL) h ${WITH_THREAD}`,
    {
      ...THREAD,
      ...LOCATION,
      name: text("t.name"),
      stackExact: flag("t.stack_exact"),
      endNs: number("coalesce(t.end_ns, p.end_ns)"),
    },
    AT_STEP_END,
    { bytes: "h.bytes", stackBytes: "h.stack_bytes" },
  );
}

const RESIZES = {
  reallocCount: "h.realloc_count",
  movedBytes: "h.moved_bytes",
  copyCount: "h.copy_count",
  copiedBytes: "h.copied_bytes",
  growCount: "h.grow_count",
  smallGrowCount: "h.small_grow_count",
  grownBytes: "h.grown_bytes",
};

export function loadResizeSteps(selection: Selection, space: Space) {
  return loadSteps(
    selection,
    `resize_history h ${WITH_PROCESS} JOIN selected_sites s ON s.process_id = h.process_id AND s.site = h.site
     JOIN locations l ON l.location = s.user_location WHERE s.space = ${sqlText(space)}`,
    { ...LOCATION, module: text("min(module) OVER (PARTITION BY line_id)").orNull },
    AT_STEP_END,
    RESIZES,
  );
}

export function loadSizeSteps(scope: Scope, space: Space) {
  return loadSteps(
    scope,
    `${selected("size_history")} WHERE space = ${sqlText(space)}`,
    { minSize: number(), size: number().orNull },
    ["start_ns", "end_ns"],
    { count: "count", bytes: "bytes" },
  );
}

/** Its classes are those of `lifetimesBySize`. */
export function loadLifetimeSteps(scope: Scope, space: Space) {
  const alike = "(PARTITION BY min_size, length(bin(min_lifetime_ns)))";
  return loadSteps(
    scope,
    `${selected("lifetime_history")} WHERE space = ${sqlText(space)}`,
    {
      minSize: number(),
      minLifetimeNs: number(`min(min_lifetime_ns) OVER ${alike}`),
      maxLifetimeNs: number(`2 * max(min_lifetime_ns) OVER ${alike}`),
    },
    ["start_ns", "end_ns"],
    { count: "count" },
  );
}
