/** The tables of events of an Nsight Systems export. */
import { memoize } from "../../../memoize.ts";
import * as nsys from "../../nsys-enums.ts";
import { wordOf } from "../../nsys-enums.ts";
import type { Trace, TracedProcess } from "../trace/trace.ts";
import { type Fields, handle, int, long, size, text } from "../trace/values.ts";
import type { ExportFile } from "./export-file.ts";

export interface Reading {
  file: ExportFile;
  trace: Trace;
  /** By callchainId. */
  stacks: Map<unknown, number | null>;
}

interface Span {
  start_ns: number;
  end_ns: number;
}

/** Adds a row's event, and returns false if it makes no sense. */
type Visit = (row: Fields, process: TracedProcess, span: Span) => boolean | undefined;

const WORK = "start! end! globalPid deviceId contextId streamId correlationId";

export const EVENT_TABLES: Record<string, [columns: string, reader: (reading: Reading) => Visit]> = {
  CUPTI_ACTIVITY_KIND_RUNTIME: ["start! end! globalTid eventClass correlationId nameId returnValue callchainId", calls],
  CUPTI_ACTIVITY_KIND_KERNEL: [
    `${WORK} demangledName shortName mangledName registersPerThread gridX gridY gridZ blockX blockY blockZ
     staticSharedMemory dynamicSharedMemory localMemoryPerThread`,
    kernels,
  ],
  CUPTI_ACTIVITY_KIND_MEMCPY: [
    `${WORK} bytes! copyKind! srcKind dstKind srcDeviceId dstDeviceId migrationCause virtualAddress`,
    () => copy,
  ],
  CUPTI_ACTIVITY_KIND_MEMSET: [`${WORK} bytes! value memKind`, () => memset],
  CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: [`${WORK} syncType eventId`, () => sync],
  CUDA_GPU_MEMORY_USAGE_EVENTS: [
    `start! globalPid deviceId address! bytes! memKind memoryOperationType! name correlationId streamId
     localMemoryPoolAddress localMemoryPoolReleaseThreshold localMemoryPoolSize localMemoryPoolUtilizedSize`,
    () => memoryEvent,
  ],
  CUDA_UM_CPU_PAGE_FAULT_EVENTS: ["start! globalPid address", () => fault("cpu-fault")],
  CUDA_UM_GPU_PAGE_FAULT_EVENTS: [
    "start! end globalPid deviceId address numberOfPageFaults faultAccessType",
    () => fault("gpu-fault"),
  ],
};

export function processOf(trace: Trace, row: Fields): TracedProcess {
  return trace.process(long(row.process) ?? 0);
}

export async function readEvents(reading: Reading): Promise<void> {
  const { file, trace } = reading;
  for (const [table, [columns, reader]] of Object.entries(EVENT_TABLES)) {
    const visit = reader(reading);
    await file.each(table, columns, (row) => {
      const start_ns = long(row.start);
      const end_ns = row.end === undefined ? start_ns : long(row.end);
      const isTimed = start_ns !== null && end_ns !== null && end_ns >= start_ns;
      if (!isTimed || visit(row, processOf(trace, row), { start_ns, end_ns }) === false) trace.skip();
    });
  }
}

function workOf(row: Fields, { start_ns, end_ns }: Span) {
  return {
    start_ns,
    end_ns,
    device: int(row.deviceId) ?? 0,
    context: size(row.contextId),
    stream: size(row.streamId) ?? 0,
    call_id: size(row.correlationId) || null,
  };
}

function calls({ file, trace, stacks }: Reading): Visit {
  const [runtime, driver] = ["runtime", "driver"].map((api) =>
    memoize((nameId: unknown) => trace.code.cudaFunction(api, file.string(nameId) ?? "(unnamed)")),
  );
  return (row, process, { start_ns, end_ns }) =>
    void process.add("gpu_calls", {
      start_ns,
      end_ns,
      thread: process.thread(int(row.tid) ?? 0),
      call_id: size(row.correlationId) || null,
      function_id: (row.eventClass === 1 ? driver : runtime)!(row.nameId),
      result: int(row.returnValue) ?? 0,
      stack_id: stacks.get(row.callchainId),
    });
}

function kernels({ file, trace }: Reading): Visit {
  const kernelIds = memoize((nameId: unknown) =>
    memoize((symbolId: unknown) => {
      const [name, symbol] = [file.string(nameId), file.string(symbolId)];
      return trace.code.kernel(name ?? symbol ?? "(unnamed)", symbol ?? name ?? "");
    }),
  );
  return (row, process, { start_ns, end_ns }) =>
    void process.add("gpu_kernels", {
      start_ns,
      end_ns,
      device: int(row.deviceId) ?? 0,
      context: size(row.contextId),
      stream: size(row.streamId) ?? 0,
      call_id: size(row.correlationId) || null,
      kernel_id: kernelIds(row.demangledName ?? row.shortName)(row.mangledName),
      grid_x: int(row.gridX) ?? 0,
      grid_y: int(row.gridY) ?? 0,
      grid_z: int(row.gridZ) ?? 0,
      block_x: int(row.blockX) ?? 0,
      block_y: int(row.blockY) ?? 0,
      block_z: int(row.blockZ) ?? 0,
      registers: int(row.registersPerThread),
      static_shared_bytes: int(row.staticSharedMemory),
      dynamic_shared_bytes: int(row.dynamicSharedMemory),
      local_bytes: int(row.localMemoryPerThread),
    });
}

const copy: Visit = (row, process, span) => {
  const [direction, bytes] = [wordOf(nsys.COPY_KINDS, row.copyKind), size(row.bytes)];
  if (direction === null || bytes === null) return false;
  const work = workOf(row, span);
  const [source_device, target_device] = [int(row.srcDeviceId), int(row.dstDeviceId)];
  if ((row.copyKind as number) < nsys.FIRST_MIGRATION) {
    const kinds = {
      source_kind: wordOf(nsys.MEMORY_KINDS, row.srcKind),
      target_kind: wordOf(nsys.MEMORY_KINDS, row.dstKind),
    };
    const peers = direction === "p2p" ? { source_device, target_device } : undefined;
    return void process.add("gpu_copies", Object.assign(work, kinds, peers, { direction, bytes }));
  }
  const devices = direction === "d2d" ? { source_device, device: target_device ?? work.device } : undefined;
  const cause = wordOf(nsys.MIGRATION_CAUSES, row.migrationCause);
  const migration = { kind: direction, address: size(row.virtualAddress) ?? 0, bytes, count: 1, cause };
  return void process.add("gpu_managed_events", Object.assign(work, devices, migration));
};

const memset: Visit = (row, process, span) => {
  const bytes = size(row.bytes);
  if (bytes === null) return false;
  const filling = { bytes, value: long(row.value), target_kind: wordOf(nsys.MEMORY_KINDS, row.memKind) };
  return void process.add("gpu_memsets", Object.assign(workOf(row, span), filling));
};

const sync: Visit = (row, process, span) => {
  const kind = wordOf(nsys.SYNC_TYPES, row.syncType);
  if (kind === null) return undefined;
  const wait = { kind, stream: handle(row.streamId), event: handle(row.eventId) };
  return void process.add("gpu_syncs", Object.assign(workOf(row, span), wait));
};

function fault(kind: string): Visit {
  return (row, process, span) =>
    void process.add("gpu_managed_events", {
      ...span,
      kind,
      device: int(row.deviceId),
      address: size(row.address) ?? 0,
      bytes: 0,
      count: size(row.numberOfPageFaults) ?? 1,
      cause: wordOf(nsys.ACCESS_TYPES, row.faultAccessType),
    });
}

const memoryEvent: Visit = (row, process, { start_ns: time_ns }) => {
  const action = wordOf(nsys.MEMORY_OPERATIONS, row.memoryOperationType);
  const [address, bytes] = [size(row.address), size(row.bytes)];
  const memory = wordOf(nsys.MEMORY_KINDS, row.memKind) ?? "device";
  if (action === null || address === null || bytes === null || memory === "pageable") return false;
  const [device, call_id] = [int(row.deviceId) ?? 0, size(row.correlationId) || null];
  const space = memory === "array" ? "device" : memory.replace("-variable", "");
  const pool = size(row.localMemoryPoolAddress);
  process.add("memory_events", {
    action,
    space,
    device: memory === "pinned" ? null : device,
    time_ns,
    address,
    bytes,
    call_id,
    kind: memory === "array" ? "array" : pool ? "stream-ordered" : "plain",
    stream: pool ? handle(row.streamId) : null,
    variable: memory.endsWith("-variable") ? (text(row.name) ?? "") : null,
  });
  const [reserved_bytes, used_bytes] = [size(row.localMemoryPoolSize), size(row.localMemoryPoolUtilizedSize)];
  if (!pool || reserved_bytes === null || used_bytes === null) return true;
  const level = { reserved_bytes, used_bytes, release_threshold: size(row.localMemoryPoolReleaseThreshold) };
  return void process.add("gpu_pool_levels", { ...level, device, pool, change: action, time_ns, call_id });
};
