import type { RowSink } from "../../../profile/schema.ts";
import { kernelId } from "./names.ts";
import { deviceOf, type GpuProcess, wordOf } from "./process.ts";

export function addTotalRows(gpu: GpuProcess, sink: RowSink): void {
  for (const total of gpu.capture.all("CudaTotal")) {
    const { stack_id, range, libraryFunction } = gpu.origin(total.origin);
    const isKernel = total.kind === "kernel";
    sink.add("gpu_totals", {
      process_id: gpu.id,
      kind: wordOf(total.kind)!,
      name: isKernel ? null : total.name || null,
      kernel_id: isKernel ? kernelId(total.name) : null,
      device: deviceOf(total.device),
      stream: total.stream || null,
      source_kind: wordOf(total.sourceKind),
      target_kind: wordOf(total.targetKind),
      min_bytes: total.kind === "copy" ? 2 ** (total.sizeBits - 1) : null,
      allocation_id: total.allocation || null,
      stack_id,
      range,
      library_function: libraryFunction,
      count: total.count,
      bytes: total.bytes,
      time_ns: total.timeNs,
    });
  }
}
