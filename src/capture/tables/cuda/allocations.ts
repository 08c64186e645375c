import type { RowSink } from "../../../profile/schema.ts";
import { deviceOf, type GpuProcess } from "./process.ts";

/** Blocks, variables and pools. */
export function addAllocationRows(gpu: GpuProcess, sink: RowSink): void {
  addBlocks(gpu, sink);
  const constants = new Set(Array.from(gpu.capture.all("CudaConstant"), ({ bytes, symbol }) => `${bytes} ${symbol}`));
  for (const variable of gpu.capture.all("CudaVariable")) {
    const isConstant = constants.has(`${variable.bytes} ${variable.symbol}`);
    sink.add("gpu_variables", {
      process_id: gpu.id,
      device: variable.device,
      kind: variable.managed ? "managed" : isConstant ? "constant" : "device",
      name: gpu.names.get(variable.symbol)!,
      address: variable.address,
      bytes: variable.bytes,
      start_ns: gpu.time(variable.startNs),
      end_ns: gpu.timeOrNull(variable.endNs),
    });
  }
  for (const level of gpu.capture.all("CudaPoolLevel")) {
    sink.add("gpu_pool_levels", {
      process_id: gpu.id,
      device: level.device,
      pool: level.pool,
      change: level.change,
      time_ns: gpu.time(level.timeNs),
      call_id: level.call || null,
      // CUPTI gives a new pool the size of its first chunk, which the driver takes only at the first allocation.
      reserved_bytes: level.change === "create" ? 0 : level.reservedBytes,
      used_bytes: level.usedBytes,
      release_threshold: Number.isSafeInteger(level.releaseThreshold) ? level.releaseThreshold : null,
    });
  }
}

function addBlocks(gpu: GpuProcess, sink: RowSink): void {
  const { timeOf } = gpu.context;
  const mappings = [...gpu.capture.all("CudaMapping")].reverse();
  const firstMapped = new Map(mappings.map(({ allocation, address }) => [allocation, address]));
  for (const block of gpu.capture.all("CudaAllocation")) {
    sink.add("gpu_allocations", {
      process_id: gpu.id,
      allocation_id: block.ref,
      space: block.space,
      device: deviceOf(block.device),
      kind: block.kind,
      address: block.address || (firstMapped.get(block.ref) ?? null),
      bytes: block.bytes,
      pitch: block.pitch || null,
      stream: block.stream || null,
      thread: block.thread,
      start_ns: timeOf(block.start),
      end_ns: block.end === 0 ? null : timeOf(block.end),
      ...gpu.cause(block),
      node_id: block.node || null,
      free_call_id: block.freeCall || null,
      allocate_ns: block.allocateNs || null,
      free_ns: block.freeNs || null,
    });
  }
}
