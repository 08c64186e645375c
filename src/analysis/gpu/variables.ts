import type { Selection } from "../selection.ts";
import { type GpuQuery, inScope, type OfProcess, PROCESS, ranked } from "./scope.ts";

/** A variable of loaded GPU code. One that was loaded again, as after a reset, counts once. */
export interface GpuVariable extends OfProcess {
  device: number;
  kind: string;
  name: string;
  bytes: number;
}

export function gpuVariables(selection: Selection, query: GpuQuery = {}): Promise<GpuVariable[]> {
  const sql = `
    SELECT ${PROCESS}, device, kind, name, bytes
    FROM ${inScope(selection, "gpu_variables")} JOIN selected_processes USING (process_id)
    GROUP BY process_id, device, kind, name, bytes`;
  return ranked(selection, sql, query, "bytes");
}
