import type { GpuQuery } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import { blockUses } from "./blocks.ts";
import { hasAccesses, trafficByAllocation, trafficByKernel, trafficByLine } from "./traffic.ts";
import { type AccessView, DOUBTS } from "./views.ts";

const ROWS: Record<AccessView, (selection: Selection, query: GpuQuery) => Promise<object[]>> = {
  access: trafficByAllocation,
  "access-kernel": trafficByKernel,
  "access-line": trafficByLine,
  "access-block": blockUses,
};

export async function accessRows(
  selection: Selection,
  by: AccessView,
  query: GpuQuery,
): Promise<{ rows: object[]; notes: string[] }> {
  if (!(await hasAccesses(selection)))
    return { rows: [], notes: ["That takes a CUDA program and --trace kernel-access."] };
  const rows: { doubt?: string | null; kernelLine?: number | null }[] = await ROWS[by](selection, query);
  const notes = Object.entries(DOUBTS)
    .filter(([doubt]) => rows.some((row) => row.doubt === doubt))
    .map(([doubt, reason]) => `${doubt}: not judged, since ${reason}.`);
  if (rows.some((row) => row.kernelLine === null))
    notes.push("Kernels have lines if they were compiled with -lineinfo.");
  return { rows, notes };
}
