import type { RowSink } from "../../profile/schema.ts";
import type { ProcessContext } from "./context.ts";
import { addAllocationRows } from "./cuda/allocations.ts";
import { addCallRows } from "./cuda/calls.ts";
import { addCoverageRows } from "./cuda/coverage.ts";
import { addManagedRows } from "./cuda/managed.ts";
import { addObjectRows } from "./cuda/objects.ts";
import { GpuProcess } from "./cuda/process.ts";
import { addTotalRows } from "./cuda/totals.ts";
import { addWorkRows } from "./cuda/work.ts";
import { addGpuLedgerRows } from "./gpu-ledger.ts";

/** Adds the rows of `devices` and of the GPU timeline's tables. */
export function addCudaRows(process: ProcessContext, sink: RowSink): void {
  const recording = process.capture.first("CudaRecording");
  if (recording === undefined) return;
  const gpu = new GpuProcess(process, recording);
  addCoverageRows(gpu, sink);
  addObjectRows(gpu, sink);
  addAllocationRows(gpu, sink);
  addTotalRows(gpu, sink);
  addCallRows(gpu, sink);
  addWorkRows(gpu, sink);
  addManagedRows(gpu, sink);
  addGpuLedgerRows(gpu, sink);
}
