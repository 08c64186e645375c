/** The GPU's work and the allocator's events in a trace of PyTorch's profiler. Each returns whether it made sense. */
import type { TracedProcess } from "../trace/trace.ts";
import { type Fields, handle, int, listOf, long, size, text } from "../trace/values.ts";

export interface Event {
  name: string;
  span: { start_ns: number; end_ns: number };
  event: Fields;
  args: Fields;
}

const SYNC_KINDS = new Map([
  ["Context Sync", "device"],
  ["Stream Sync", "stream"],
  ["Event Sync", "event"],
  ["Stream Wait Event", "stream-wait"],
]);

const MEMORY_KINDS = new Map([
  ...["Pageable", "Pinned", "Device", "Array", "Managed"].map((name) => [name, name.toLowerCase()] as const),
  ["Device Static", "device-variable"],
  ["Managed Static", "managed-variable"],
]);

const CPU_DEVICE_TYPE = 0;

function workOf({ span, event, args }: Event) {
  return {
    start_ns: span.start_ns,
    end_ns: span.end_ns,
    device: int(args.device) ?? int(args.inDevice) ?? int(event.pid) ?? 0,
    context: size(args.context),
    stream: size(args.stream) ?? size(event.tid) ?? 0,
    call_id: size(args.correlation) || null,
  };
}

export function addKernel(process: TracedProcess, read: Event, kernel_id: number): boolean {
  const { args } = read;
  const [grid, block] = [listOf(args.grid), listOf(args.block)];
  const kernel = {
    kernel_id,
    registers: int(args["registers per thread"]),
    grid_x: int(grid[0]) ?? 0,
    grid_y: int(grid[1]) ?? 0,
    grid_z: int(grid[2]) ?? 0,
    block_x: int(block[0]) ?? 0,
    block_y: int(block[1]) ?? 0,
    block_z: int(block[2]) ?? 0,
  };
  process.add("gpu_kernels", Object.assign(workOf(read), kernel));
  return true;
}

/** Of "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)". */
function memoryKinds(name: string): (string | undefined)[] {
  const sides = name.slice(name.indexOf("(") + 1, -1).split(" -> ");
  return sides.map((side) => MEMORY_KINDS.get(side));
}

export function addCopy(process: TracedProcess, read: Event): boolean {
  const { name, args } = read;
  const bytes = size(args.bytes);
  const way = /\b(?:[HDA]to[HDA]|PtoP)\b/.exec(name)?.[0];
  if (bytes === null || way === undefined) return false;
  const direction = way.replace("to", "2").replaceAll("A", "D").toLowerCase();
  const [source_kind, target_kind] = memoryKinds(name);
  const peers = { source_device: int(args.fromDevice), target_device: int(args.toDevice) };
  process.add("gpu_copies", Object.assign(workOf(read), peers, { direction, bytes, source_kind, target_kind }));
  return true;
}

export function addMemset(process: TracedProcess, read: Event): boolean {
  const bytes = size(read.args.bytes);
  if (bytes === null) return false;
  process.add("gpu_memsets", Object.assign(workOf(read), { bytes, target_kind: memoryKinds(read.name)[0] }));
  return true;
}

export function addSync(process: TracedProcess, read: Event): boolean {
  const { args } = read;
  const kind = SYNC_KINDS.get(text(args.cuda_sync_kind) ?? read.name);
  const awaited = { stream: handle(args.stream), event: handle(args.wait_on_cuda_event_id) };
  if (kind) process.add("gpu_syncs", { ...workOf(read), ...awaited, kind });
  return true;
}

export function addMemoryEvent(process: TracedProcess, { name, span, args }: Event, thread: number): boolean {
  const hasFailed = name === "[OutOfMemory]";
  const [change, address] = [long(args.Bytes), size(args.Addr)];
  if (change === null || (address === null && !hasFailed)) return false;
  // The CPU's totals are only of what the profiler saw.
  const onGpu = int(args["Device Type"]) !== CPU_DEVICE_TYPE;
  process.add("memory_events", {
    action: hasFailed ? "fail" : change < 0 ? "free" : "allocate",
    space: onGpu ? "pool" : "heap",
    device: onGpu ? Math.max(int(args["Device Id"]) ?? 0, 0) : null,
    time_ns: span.start_ns,
    thread,
    address,
    bytes: Math.abs(change),
    total_bytes: onGpu ? size(args["Total Allocated"]) : null,
    reserved_bytes: onGpu ? size(args["Total Reserved"]) : null,
  });
  return true;
}
