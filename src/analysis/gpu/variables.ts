import { number, type Result, stored, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";
import { type GpuQuery, inScope, PROCESS, ranked } from "./scope.ts";

/** A variable of loaded GPU code. One that was loaded again, as after a reset, counts once. */
const VARIABLE = { ...PROCESS, device: number().orNull, ...stored("gpu_variables", "kind", "name", "bytes") };
export type GpuVariable = Result<typeof VARIABLE>;

export function gpuVariables(selection: Selection, query: GpuQuery = {}): Promise<GpuVariable[]> {
  const sql = typed`
    SELECT ${VARIABLE} FROM ${inScope(selection, "gpu_variables")} JOIN selected_processes USING (process_id)
    GROUP BY process_id, device, kind, name, bytes`;
  return ranked(selection, sql, query, "bytes");
}
