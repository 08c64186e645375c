/** The GPU's tables as a selection sees them. */

import type { Blame } from "../blame.ts";
import type { Selection } from "../selection.ts";

/** Works a thing out at most once for a selection, such as a temporary table that several questions read. */
export function perSelection<T>(compute: (selection: Selection) => Promise<T>): (selection: Selection) => Promise<T> {
  const results = new WeakMap<Selection, Promise<T>>();
  return (selection) => {
    if (!results.has(selection)) results.set(selection, compute(selection));
    return results.get(selection)!;
  };
}

/** A table's rows of the selected processes, on any device. */
export function ofProcesses(table: string): string {
  return `(FROM ${table} SEMI JOIN selected_processes USING (process_id))`;
}

/** An SQL condition on `device`. What belongs to no device, such as a call, stays in. */
export function onDevice({ options }: Selection): string {
  return options.device === undefined ? "true" : `coalesce(device = ${Number(options.device)}, true)`;
}

/** A table's rows of the selected processes and device. */
export function inScope(selection: Selection, table: string): string {
  return `(FROM ${ofProcesses(table)} WHERE ${onDevice(selection)})`;
}

/** The line that each `stack_id` is blamed on. Join it from the left, since not all work has a stack. */
export function places(blame: Blame = "user"): string {
  return `(
    SELECT stack_id, line_id, function, file, line, module, l.kind AS frame_kind, through_library,
      in_user_code AND NOT in_setup AS is_users
    FROM blame b JOIN locations l ON l.location = b.${blame}_location WHERE on_gpu)`;
}

/** A `Place`, for rows that are grouped by `line_id`. */
export const PLACE = ["function", "file", "line", "module"].map((name) => `min(${name}) AS ${name}`).join(", ");

/** What the selected processes recorded of the GPU. */
export interface Recorded {
  timeline: boolean;
  allocations: boolean;
}

export const recorded = perSelection(async ({ database }): Promise<Recorded> => {
  const [row] = await database.rows<Recorded>(`
    SELECT EXISTS (FROM ${ofProcesses("gpu_recordings")} WHERE timeline) AS timeline,
      EXISTS (FROM ${ofProcesses("gpu_allocations")}) AS allocations`);
  return row!;
});
