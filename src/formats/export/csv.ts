/** CSV of each transfer, or any table of `top`. */

import { beganIn } from "../../analysis/during.ts";
import { LIMITS } from "../../analysis/gpu/links.ts";
import { IS_MIGRATION } from "../../analysis/gpu/managed.ts";
import { inScope, places } from "../../analysis/gpu/scope.ts";
import type { Selection } from "../../analysis/selection.ts";
import type { Place } from "../../analysis/sites.ts";
import { topTable } from "../../analysis/top.ts";
import { hasTime } from "../../analysis/top-question.ts";
import { resolveWindow } from "../../analysis/window.ts";
import { type Cell, csvLines } from "../../csv.ts";
import { UserError } from "../../errors.ts";
import { number, stored, text, typed } from "../../profile/typed-sql.ts";
import type { Exporter, ExportJob } from "./exporter.ts";
import { noteDroppedEvents } from "./gpu-events.ts";

const TOP_OPTIONS = ["by", "space", "sort", "limit", "inclusive"] as const;

export const exporter: Exporter = async function* (job) {
  const { selection, options } = job;
  const topOption = TOP_OPTIONS.find((name) => options[name] !== undefined);
  if (topOption && options.table === "transfers") throw new UserError(`--${topOption} goes with --table top`);
  const hasTransfers = await selection.database.exists(transfersOf(selection));
  const table = options.table ?? (hasTransfers && !topOption && !hasTime(options) ? "transfers" : "top");
  if (table === "top") return yield* topLines(job);
  if (!hasTransfers) throw new UserError("the profile has no transfers; try --table top");
  if (!options.table) job.note("It lists each transfer; --table top lists allocations by line.");
  await noteDroppedEvents(job);
  yield* transferLines(job);
};

async function* topLines({ selection, options, note }: ExportJob): AsyncIterable<string> {
  const { rows, notes = [], space } = await topTable(selection, { by: "line", limit: 0, ...options });
  if (rows.length === 0) {
    if (hasTime(options)) throw new UserError(`that table has no rows at that time; ${notes[0] ?? "choose another"}`);
    throw new UserError(
      `that table has no rows; ${notes[0] ?? `nothing was allocated in ${space}, so try another --space`}`,
    );
  }
  for (const message of notes) note(message);
  const columns = [...new Set(rows.flatMap(Object.keys))];
  yield csvLines([columns]);
  for (const row of rows) yield csvLines([columns.map((column) => cell(row[column]))]);
}

function transfersOf(selection: Selection): string {
  return `
    SELECT *, direction AS operation FROM ${inScope(selection, "gpu_copies")}
    UNION ALL BY NAME SELECT process_id, device, start_ns, end_ns, bytes, kind AS direction,
      'managed' || upper(kind[1]) || kind[2:] AS operation
    FROM ${inScope(selection, "gpu_managed_events")} WHERE kind ${IS_MIGRATION}`;
}

/** A copy that beats its limit by much took another path, so it has no efficiency, as in the report. */
async function* transferLines({ selection, options }: ExportJob): AsyncIterable<string> {
  const { from, to, at, blame } = options;
  const window = hasTime(options) && (await resolveWindow(selection, "device", from, at ?? to));
  const columns = {
    timeNs: number(`start_ns - ${selection.originNs}`),
    operation: text(),
    bytes: number(),
    durationNs: number("end_ns - start_ns"),
    bytesPerSecond: number(`round(bytes * 1e9 / nullif("durationNs", 0))`).orNull,
    efficiency: number(`if("bytesPerSecond" <= 1.05 * limit_rate, round("bytesPerSecond" / limit_rate, 4), NULL)`)
      .orNull,
    limitBytesPerSecond: number("round(limit_rate)").orNull,
    limitSource: text().orNull,
    sourceKind: text().orNull,
    targetKind: text().orNull,
    ...stored("processes", "host", "pid", "rank"),
    device: number().orNull,
    stream: number().orNull,
    range: text().orNull,
    function: text().orNull,
    file: text().orNull,
    line: number().orNull,
  };
  const transfers = typed`
    SELECT ${columns} FROM (FROM (${transfersOf(selection)}) WHERE ${window ? beganIn(window) : "true"})
    JOIN (SELECT process_id, host, pid, rank FROM selected_processes) USING (process_id)
    LEFT JOIN ${LIMITS} USING (process_id, device, direction) LEFT JOIN ${places(blame)} USING (stack_id)
    ORDER BY start_ns, process_id, device, stream, end_ns`;
  let isFirst = true;
  for await (const rows of selection.database.stream(transfers)) {
    if (isFirst) yield csvLines([Object.keys(rows[0]!)]);
    isFirst = false;
    yield csvLines(rows.map(Object.values));
  }
  if (isFirst) throw new UserError("no transfer began at that time; choose another");
}

function cell(value: unknown): Cell {
  if (Array.isArray(value)) return value.map(item).join(" < ");
  return value && typeof value === "object" ? item(value) : (value as Cell);
}

/** A frame of a stack, mostly. */
function item(value: unknown): string {
  const { function: name, file, line: number } = Object(value) as Partial<Place>;
  if (typeof name !== "string") return typeof value === "string" ? value : JSON.stringify(value);
  return file ? `${name} (${file}${number ? `:${number}` : ""})` : name;
}
