/** The GPU's work and the allocator's events in a trace of PyTorch's profiler. Each returns whether it made sense. */
import { COPY_KINDS, MEMORY_KINDS, wordOf } from "../../nsys-enums.ts";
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

/** By hipMemcpyKind. The others say nothing for sure, since 0 also stands in where a function has no such parameter. */
const HIP_DIRECTIONS = [null, "h2d", "d2h", "d2d"];

const CPU_DEVICE_TYPE = 0;

function workOf({ span, event, args }: Event) {
  return {
    start_ns: span.start_ns,
    end_ns: span.end_ns,
    device: int(args.device) ?? int(args.inDevice) ?? int(event.pid) ?? 0,
    context: size(args.context),
    stream: size(args.original_stream) ?? size(args.stream) ?? size(event.tid) ?? 0,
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

/** Of "Device Static", "device_static" or CUPTI's number, in which 0 is unknown. */
function memoryKind(value: unknown): string | null {
  if (typeof value === "number") return wordOf(MEMORY_KINDS, value - 1);
  const label = text(value)?.toLowerCase().replace("_", " ");
  return MEMORY_KINDS.find((kind) => kind[2].toLowerCase() === label)?.[0] ?? null;
}

/** Of "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)". */
const sidesOf = (name: string): string[] => name.slice(name.indexOf("(") + 1, -1).split(" -> ");

/** Of a name that holds "HtoD", of CUPTI's number, or of ROCm's "CopyHostToDevice" before PyTorch 2.4. */
function directionOf(value: unknown): string | null {
  if (typeof value === "number") return wordOf(COPY_KINDS, value);
  const [, from, to] = /(?:\b|Copy)([HDAP])(?:to|ostTo|eviceTo)([HDAP])/.exec(text(value) ?? "") ?? [];
  return from ? `${from}2${to}`.replaceAll("A", "D").toLowerCase() : null;
}

/** Kineto describes a copy in its name, and the backend `cupti_monitor` in its `args`. */
export function addCopy(process: TracedProcess, read: Event): boolean {
  const { name, args } = read;
  const [source, target] = sidesOf(name);
  const copy = {
    direction: directionOf(args["copy kind"] ?? name),
    bytes: size(args.bytes),
    source_kind: memoryKind(args["src kind"] ?? source),
    target_kind: memoryKind(args["dst kind"] ?? target),
    source_device: int(args.fromDevice),
    target_device: int(args.toDevice),
  };
  process.add("gpu_copies", Object.assign(workOf(read), copy));
  return true;
}

export function addMemset(process: TracedProcess, read: Event): boolean {
  const { name, args } = read;
  const target_kind = memoryKind(args["memory kind"] ?? sidesOf(name)[0]);
  process.add("gpu_memsets", Object.assign(workOf(read), { bytes: size(args.bytes), target_kind }));
  return true;
}

/** The direction of HIP's call is the true one: its GPU calls a copy to or from pinned memory "DtoD". */
export function addCopyRequest(process: TracedProcess, { name, args }: Event, call_id: number): void {
  const bytes = size(args.bytes) ?? size(args.size);
  if (bytes === null || !name.startsWith("hipMemcpy")) return;
  process.add("copy_requests", { call_id, bytes, direction: HIP_DIRECTIONS[int(args.kind) ?? 0] });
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
