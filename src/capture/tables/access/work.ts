import type { Row, RowSink } from "../../../profile/schema.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { kernelId } from "../cuda/names.ts";
import { deviceOf, wordOf } from "../cuda/process.ts";
import type { AccessProcess } from "./process.ts";

/** In the order of the bits of `Unseen`, in collectors/access/kernels/cubin.h. */
const INSTRUCTION_KINDS = ["texture", "surface", "tensor-copy", "bulk-copy", "unknown-code"];

/** A row of `access_work`, and its kernel's name. */
export type Work = Row<"access_work"> & { name: string | null };

function unseenOf({ outcome }: CaptureRecord<"AccessWork">, kinds: number): string | null {
  if (outcome !== "measured") return wordOf(outcome);
  return INSTRUCTION_KINDS.find((_, bit) => kinds & (1 << bit)) ?? null;
}

/** Adds launches, copies and memsets. Returns them by their ids. */
export function addWorkRows(process: AccessProcess, sink: RowSink): Map<number, Work> {
  const { capture, id: process_id, timeOf } = process.context;
  const kernelIds = new Map(Array.from(process.names.keys(), (symbol) => [symbol, kernelId(symbol)]));
  for (const [symbol, name] of process.names) {
    sink.add("gpu_kernel_names", { kernel_id: kernelIds.get(symbol)!, name, symbol });
  }
  const all = new Map<number, Work>();
  for (const record of capture.all("AccessWork")) {
    const kernel = process.kernels.get(record.kernel);
    const row: Row<"access_work"> = {
      process_id,
      work_id: record.ref,
      kind: record.kind,
      kernel_id: kernel ? kernelIds.get(kernel.symbol)! : null,
      direction: wordOf(record.direction),
      device: deviceOf(record.device),
      stack_id: process.stackOf(record),
      bytes: record.kind === "kernel" ? null : record.bytes,
      start_ns: timeOf(record.start),
      end_ns: process.timeOrNull(record.end),
      unseen: unseenOf(record, kernel?.unseen ?? 0),
    };
    sink.add("access_work", row);
    all.set(record.ref, { ...row, name: kernel ? process.names.get(kernel.symbol)! : null });
  }
  return all;
}
