import type { Row, RowSink } from "../../../profile/schema.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { kernelId } from "./names.ts";
import { bytesOf, OperandJoin, type Operands } from "./operands.ts";
import { type CauseColumns, type GpuProcess, wordOf } from "./process.ts";

type Work = CaptureRecord<"CudaKernel" | "CudaCopy" | "CudaMemset">;
type WorkColumns = CauseColumns &
  Pick<Row<"gpu_kernels">, "process_id" | "device" | "context" | "stream" | "start_ns" | "end_ns" | "node_id">;

/** Kernels, copies and memsets. */
export function addWorkRows(gpu: GpuProcess, sink: RowSink): void {
  addKernels(gpu, sink);
  const copies = [...gpu.capture.all("CudaCopy")];
  const memsets = [...gpu.capture.all("CudaMemset")];
  const join = new OperandJoin(gpu.capture, [...copies, ...memsets]);
  for (const copy of copies) addCopies(gpu, copy, join, sink);
  for (const memset of memsets) addMemset(gpu, memset, join.operandsOf(memset)?.[0], sink);
}

function workColumns(gpu: GpuProcess, work: Work): WorkColumns {
  const { call_id, stack_id, range, library_call_id } = gpu.cause(work);
  return {
    process_id: gpu.id,
    device: work.device,
    context: work.context,
    stream: work.stream,
    start_ns: gpu.time(work.startNs),
    end_ns: gpu.time(work.endNs),
    call_id,
    stack_id,
    range,
    library_call_id,
    node_id: work.node || null,
  };
}

function addKernels(gpu: GpuProcess, sink: RowSink): void {
  const codes = new Map(
    Array.from(gpu.capture.all("CudaKernelCode"), (code) => [code.ref, { ...code, id: kernelId(code.symbol) }]),
  );
  for (const kernel of gpu.capture.all("CudaKernel")) {
    const code = codes.get(kernel.code);
    if (code === undefined) continue;
    const own = {
      kernel_id: code.id,
      grid_x: kernel.gridX,
      grid_y: kernel.gridY,
      grid_z: kernel.gridZ,
      block_x: kernel.blockX,
      block_y: kernel.blockY,
      block_z: kernel.blockZ,
      registers: code.registers,
      static_shared_bytes: code.staticSharedBytes,
      dynamic_shared_bytes: kernel.dynamicSharedBytes,
      local_bytes: code.localBytes,
    };
    sink.add("gpu_kernels", Object.assign(workColumns(gpu, kernel), own));
  }
}

/** A step between rows or slices means nothing where there is only one. */
const stepOf = (bytes: number | undefined, count = 0): number | null => (count > 1 && bytes ? bytes : null);

/** Only a damaged record stands for more, and it could ask for billions of rows. */
const MOST_UNKNOWN_COPIES = 2 ** 16;

/** Copies of a batch whose operands are not known share its bytes evenly, so that sums stay right. */
function addCopies(gpu: GpuProcess, copy: CaptureRecord<"CudaCopy">, join: OperandJoin, sink: RowSink): void {
  const parts = join.operandsOf(copy);
  const isPeer = copy.direction === "p2p";
  const timeAfter = (bytes: number): number =>
    gpu.time(copy.startNs + Math.round((copy.endNs - copy.startNs) * (copy.bytes ? bytes / copy.bytes : 1)));
  const count = parts ? Math.min(copy.count, parts.length) : Math.min(copy.count, MOST_UNKNOWN_COPIES);
  for (let index = 0, done = 0; index < count; index++) {
    const part = parts?.[index];
    const bytes = part ? bytesOf(part) : Math.floor((copy.bytes - done) / (count - index));
    const own = {
      start_ns: index === 0 ? gpu.time(copy.startNs) : timeAfter(done),
      end_ns: timeAfter(done + bytes),
      direction: copy.direction,
      bytes,
      is_async: copy.isAsync !== 0,
      batch_index: join.isBatch(copy.call) ? (part?.index ?? null) : null,
      source_kind: wordOf(copy.sourceKind),
      target_kind: wordOf(copy.targetKind),
      source_device: isPeer ? copy.sourceDevice : null,
      target_device: isPeer ? copy.targetDevice : null,
      source_address: part?.source || null,
      target_address: part?.target || null,
      source_allocation_id: gpu.addresses.allocationAt(part?.source ?? 0, copy.call),
      target_allocation_id: gpu.addresses.allocationAt(part?.target ?? 0, copy.call),
      width_bytes: part?.width ?? null,
      height: part?.height ?? null,
      depth: part?.depth ?? null,
      source_pitch: stepOf(part?.sourcePitch, part?.height),
      target_pitch: stepOf(part?.targetPitch, part?.height),
      source_slice_pitch: stepOf(part?.sourceSlicePitch, part?.depth),
      target_slice_pitch: stepOf(part?.targetSlicePitch, part?.depth),
      content_hash: part ? join.hashOf(copy.call, part) : null,
    };
    sink.add("gpu_copies", Object.assign(workColumns(gpu, copy), own));
    done += bytes;
  }
}

function addMemset(
  gpu: GpuProcess,
  memset: CaptureRecord<"CudaMemset">,
  part: Operands | undefined,
  sink: RowSink,
): void {
  const own = {
    bytes: memset.bytes,
    value: memset.graph === 0 && memset.targetKind !== "unknown" ? memset.value : null,
    is_async: memset.isAsync !== 0,
    target_kind: wordOf(memset.targetKind),
    target_address: part?.target || null,
    target_allocation_id: gpu.addresses.allocationAt(part?.target ?? 0, memset.call),
    width_bytes: part?.width ?? null,
    height: part?.height ?? null,
    target_pitch: stepOf(part?.targetPitch, part?.height),
  };
  sink.add("gpu_memsets", Object.assign(workColumns(gpu, memset), own));
}
