import type { RowSink } from "../../profile/schema.ts";
import { addBlockRows } from "./access/blocks.ts";
import { addLineRows } from "./access/lines.ts";
import { AccessProcess } from "./access/process.ts";
import { warnOfUnseen } from "./access/warnings.ts";
import { addWorkRows } from "./access/work.ts";
import type { ProcessContext } from "./context.ts";
import { addDevice } from "./cuda/objects.ts";

/** Adds the rows of `--trace kernel-access`. */
export function addAccessRows(context: ProcessContext, sink: RowSink): void {
  const recording = context.capture.first("AccessRecording");
  if (recording === undefined) return;
  const process = new AccessProcess(context, recording);
  for (const device of context.capture.all("CudaDevice")) addDevice(context.id, device, sink);
  const work = addWorkRows(process, sink);
  addBlockRows(process, work, sink);
  addLineRows(process, sink);
  warnOfUnseen(process, work);
}
