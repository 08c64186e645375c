import type { RowSink } from "../../../profile/schema.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { deviceOf, type GpuProcess, wordOf } from "./process.ts";

/** What the host's threads did: calls, waits, refused copies and NVTX ranges. */
export function addCallRows(gpu: GpuProcess, sink: RowSink): void {
  for (const call of gpu.capture.all("CudaCall")) addCall(gpu, call, sink);
  addLibraryCalls(gpu, sink);
  addRefusedCopies(gpu, sink);
  addRanges(gpu, sink);
}

function addCall(gpu: GpuProcess, call: CaptureRecord<"CudaCall">, sink: RowSink): void {
  const { name, result, thread, role } = call;
  const { stack_id, range, library_call_id } = gpu.cause(call);
  const row = {
    process_id: gpu.id,
    call_id: call.call,
    stack_id,
    range,
    library_call_id,
    thread,
    api: call.driver ? "driver" : "runtime",
    name,
    result,
    start_ns: gpu.time(call.startNs),
    end_ns: gpu.time(call.endNs),
  };
  if (call.listed) sink.add("gpu_calls", row);
  if (role === "none" || role === "work") return;
  const stream = call.stream || null;
  if (role === "graphLaunch") {
    sink.add("gpu_graph_launches", Object.assign({ graph_id: call.object, stream }, row));
  } else {
    const event = call.object || null;
    sink.add("gpu_syncs", Object.assign({ kind: wordOf(role)!, device: deviceOf(call.device), stream, event }, row));
  }
}

function addLibraryCalls(gpu: GpuProcess, sink: RowSink): void {
  for (const { origin, id, thread, startNs, endNs } of gpu.capture.all("CudaLibraryCall")) {
    const { stack_id, range, libraryFunction } = gpu.origin(origin);
    const name = libraryFunction ?? "";
    sink.add("gpu_library_calls", {
      process_id: gpu.id,
      library_call_id: id,
      thread,
      library: name.startsWith("cudnn") ? "cudnn" : "cublas",
      name,
      start_ns: gpu.time(startNs),
      end_ns: gpu.time(endNs),
      stack_id,
      range,
    });
  }
}

function addRefusedCopies(gpu: GpuProcess, sink: RowSink): void {
  for (const copy of gpu.capture.all("CudaRefusedCopy")) {
    sink.add("gpu_refused_copies", {
      process_id: gpu.id,
      time_ns: gpu.time(copy.timeNs),
      ...gpu.cause(copy),
      result: copy.result,
      source_address: copy.source || null,
      target_address: copy.target || null,
      source_allocation_id: gpu.addresses.allocationAt(copy.source, copy.call),
      target_allocation_id: gpu.addresses.allocationAt(copy.target, copy.call),
      source_bytes: copy.sourceBytes,
      target_bytes: copy.targetBytes,
    });
  }
}

function addRanges(gpu: GpuProcess, sink: RowSink): void {
  for (const { path, kind, thread, startNs, endNs } of gpu.capture.all("CudaRange")) {
    const own = gpu.paths.get(path);
    if (own === undefined) continue;
    sink.add("nvtx_ranges", {
      process_id: gpu.id,
      kind,
      thread,
      domain: own.domain || null,
      name: own.name,
      range: gpu.rangeAt(path)!,
      start_ns: gpu.time(startNs),
      end_ns: gpu.timeOrNull(endNs),
    });
  }
}
