/** Traces of torch.profiler (Kineto): Chrome's trace-event JSON, of one process, in microseconds. */
import type { Importer, ImportJob } from "./importer.ts";
import { scopeFrame } from "./python-frames.ts";
import { readJsonList } from "./streams/json-list.ts";
import { decoded, encodingOf } from "./streams/text.ts";
import { remembering } from "./trace/code.ts";
import type { Trace, TracedProcess } from "./trace/trace.ts";
import { type Fields, fieldsOf, handle, int, listOf, long, real, size, text } from "./trace/values.ts";

/** By category, in lower case. The short names are those before PyTorch 1.12. */
const KINDS = new Map(
  Object.entries({
    kernel: ["kernel"],
    copy: ["gpu_memcpy", "memcpy"],
    memset: ["gpu_memset", "memset"],
    call: ["cuda_runtime", "cuda_driver", "runtime"],
    sync: ["cuda_sync"],
    operator: ["cpu_op", "operator"],
    python: ["python_function"],
    range: ["user_annotation"],
    window: ["trace"],
  }).flatMap(([kind, categories]) => categories.map((category) => [category, kind])),
);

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

/** They only allocate for their caller, as malloc does. */
const ALLOCATING_OPERATOR = /^aten::(?:(?:new_)?empty(?:_like|_strided|_permuted)?|resize_)$/;
const CPU_DEVICE_TYPE = 0;

export const kineto: Importer = {
  title: "a PyTorch profiler trace",
  recognises: (head) => /^\s*[[{]/.test(new TextDecoder(encodingOf(head)).decode(head)),
  async read({ input, head, trace, onRead }: ImportJob) {
    const reader = new EventReader(trace);
    const texts = decoded(input.chunks(onRead), encodingOf(head));
    const hasEvents = await readJsonList(texts, "traceEvents", reader, input);
    if (!reader.isKineto) {
      throw input.foreign(hasEvents ? "JSON without any event of PyTorch's profiler" : "JSON without traceEvents");
    }
    reader.finish();
  },
};

interface Span {
  start_ns: number;
  end_ns: number;
}

class EventReader {
  isKineto = false;
  private readonly process: TracedProcess;
  /** Whole milliseconds. Nanoseconds since 1970 would not be exact. */
  private originUs: number | undefined;
  private baseMs = 0;
  private readonly pids = new Set<string>();
  private readonly names = new Map<string, string>();
  private readonly seen = new Set<string>();
  private readonly kernelId = remembering((name: string) => this.trace.code.kernel(name, name));
  private readonly operatorId = remembering((name: string) =>
    this.trace.code.frame({ kind: "native", function: name }),
  );
  private readonly pythonId = remembering((name: string) => this.trace.code.frame(scopeFrame(name)));
  private readonly reserveStack: number;

  constructor(private readonly trace: Trace) {
    this.process = trace.process(0);
    this.reserveStack = trace.code.placeholder("[reserved by PyTorch]");
  }

  member(key: string, value: unknown): void {
    if (key === "baseTimeNanoseconds") this.baseMs = Math.round((real(value) ?? 0) / 1e6);
    if (key === "distributedInfo") this.process.rank = int(fieldsOf(value).rank);
    if (key === "host_name") this.process.host = text(value) || this.process.host;
    if (key !== "deviceProperties") return;
    for (const [index, gpu] of listOf(value).map(fieldsOf).entries()) {
      const [major, minor] = [int(gpu.computeMajor), int(gpu.computeMinor)];
      this.process.add("gpu_properties", {
        device: int(gpu.id) ?? index,
        name: text(gpu.name),
        total_bytes: size(gpu.totalGlobalMem),
        compute_capability: major === null ? null : `${major}.${minor ?? 0}`,
        multiprocessors: int(gpu.numSms),
      });
    }
  }

  item(value: unknown): void {
    const event = fieldsOf(value);
    const args = fieldsOf(event.args);
    const name = text(event.name) ?? "";
    if (event.ph === "M") {
      const key = name === "thread_name" ? `${id(event.pid)} ${id(event.tid)}` : `${id(event.pid)}`;
      if (name === "thread_name" || name === "process_name") this.names.set(key, text(args.name) ?? "");
      return;
    }
    const isMemory = name === "[memory]" || name === "[OutOfMemory]";
    const kind = isMemory ? name : event.ph === "X" ? KINDS.get(text(event.cat)?.toLowerCase() ?? "") : undefined;
    if (kind === undefined) return;
    this.isKineto ||= kind !== "window";
    const span = this.spanOf(event);
    if (span && this.add(kind, name, span, event, args)) this.seen.add(kind);
    else this.trace.skip();
  }

  finish(): void {
    const { trace, process, seen } = this;
    const [pid] = this.pids;
    trace.epochMs = this.baseMs + (this.originUs ?? 0) / 1000;
    process.pid = int(pid) ?? 0;
    process.command = this.names.get(`${pid}`) ?? "";
    for (const [tid, thread] of process.threads) thread.name = this.names.get(`${pid} ${tid}`) ?? "";
    trace.contents.timeline = trace.has("gpu_kernels", "gpu_copies", "gpu_memsets", "gpu_calls");
    warnOfGaps(trace, seen, this.pids.size);
  }

  private spanOf({ ts, dur = 0 }: Fields): Span | undefined {
    const [startUs, durationUs] = [real(ts), real(dur)];
    if (startUs === null || durationUs === null) return undefined;
    this.originUs ??= Math.floor(startUs / 1000) * 1000;
    const start_ns = Math.round((startUs - this.originUs) * 1000);
    const end_ns = start_ns + Math.max(Math.round(durationUs * 1000), 0);
    return long(start_ns) === null || long(end_ns) === null ? undefined : { start_ns, end_ns };
  }

  private thread({ pid, tid }: Fields): number {
    this.pids.add(`${id(pid)}`);
    return this.process.thread(id(tid));
  }

  /** Returns whether the event made sense. */
  private add(kind: string, name: string, span: Span, event: Fields, args: Fields): boolean {
    const { process } = this;
    const { start_ns, end_ns } = span;
    if (kind === "kernel" || kind === "copy" || kind === "memset") return this.addWork(kind, name, span, event, args);
    if (kind.startsWith("[")) return this.addMemory(kind === "[OutOfMemory]", start_ns, event, args);
    if (kind === "window") {
      process.cover(start_ns);
      process.cover(end_ns);
    } else if (kind === "call") {
      const api = event.cat === "cuda_driver" ? "driver" : "runtime";
      const call_id = size(args.correlation) || null;
      process.add("gpu_calls", { start_ns, end_ns, thread: this.thread(event), call_id, api, name, result: 0 });
    } else if (kind === "sync") {
      const syncKind = SYNC_KINDS.get(text(args.cuda_sync_kind) ?? name);
      const place = {
        device: int(args.device),
        stream: handle(args.stream),
        event: handle(args.wait_on_cuda_event_id),
      };
      if (syncKind) process.add("gpu_syncs", { ...span, ...place, kind: syncKind, call_id: size(args.correlation) });
    } else if (kind === "range" || name.startsWith("ProfilerStep#")) {
      process.add("scopes", { start_ns, end_ns, thread: this.thread(event), kind: "push", name });
    } else {
      const frame_id = kind === "python" ? this.pythonId(name) : this.operatorId(name);
      const role = ALLOCATING_OPERATOR.test(name) ? "allocator" : "frame";
      process.add("scopes", { start_ns, end_ns, thread: this.thread(event), kind: role, frame_id });
    }
    return true;
  }

  private addWork(kind: string, name: string, { start_ns, end_ns }: Span, event: Fields, args: Fields): boolean {
    const work = {
      start_ns,
      end_ns,
      device: int(args.device) ?? int(event.pid) ?? 0,
      context: size(args.context),
      stream: size(args.stream) ?? size(event.tid) ?? 0,
      call_id: size(args.correlation) || null,
    };
    if (kind === "kernel") {
      const [grid_x, grid_y, grid_z] = dimensions(args.grid);
      const [block_x, block_y, block_z] = dimensions(args.block);
      const kernel = { kernel_id: this.kernelId(name), registers: int(args["registers per thread"]) };
      this.process.add(
        "gpu_kernels",
        Object.assign(work, kernel, { grid_x, grid_y, grid_z, block_x, block_y, block_z }),
      );
      return true;
    }
    // "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)".
    const kinds = (/\((.*)\)/.exec(name)?.[1] ?? "").split(" -> ").map((side) => MEMORY_KINDS.get(side) ?? null);
    const bytes = size(args.bytes);
    if (bytes === null) return false;
    if (kind === "memset") {
      this.process.add("gpu_memsets", { ...work, bytes, target_kind: kinds[0] });
      return true;
    }
    const direction = /\b[HDAP]to[HDAP]\b/.exec(name)?.[0].replace("to", "2").replaceAll("A", "D").toLowerCase();
    if (direction === undefined || !/^(?:[hd]2[hd]|p2p)$/.test(direction)) return false;
    const peers = { source_device: int(args.fromDevice), target_device: int(args.toDevice) };
    work.device = int(args.inDevice) ?? work.device;
    this.process.add("gpu_copies", {
      ...work,
      ...peers,
      direction,
      bytes,
      source_kind: kinds[0],
      target_kind: kinds[1],
    });
    return true;
  }

  private addMemory(hasFailed: boolean, time_ns: number, event: Fields, args: Fields): boolean {
    const change = long(args.Bytes);
    const address = size(args.Addr);
    if (change === null || (address === null && !hasFailed)) return false;
    const onCpu = int(args["Device Type"]) === CPU_DEVICE_TYPE;
    const device = onCpu ? null : Math.max(int(args["Device Id"]) ?? 0, 0);
    const action = hasFailed ? "fail" : change < 0 ? "free" : "allocate";
    const space = onCpu ? "heap" : "pool";
    // On the CPU the total is only of what the profiler saw.
    const total_bytes = onCpu ? null : size(args["Total Allocated"]);
    const [thread, bytes] = [this.thread(event), Math.abs(change)];
    this.process.add("memory_events", { action, space, device, time_ns, thread, address, bytes, total_bytes });
    this.seen.add(space);
    const reserved = size(args["Total Reserved"]);
    if (onCpu || !reserved) return true;
    const stack_id = this.reserveStack;
    this.process.add("memory_events", {
      action: "level",
      space: "device",
      device,
      time_ns,
      bytes: 0,
      total_bytes: reserved,
      stack_id,
    });
    return true;
  }
}

function id(value: unknown): string | number {
  return long(value) ?? text(value) ?? "";
}

function dimensions(value: unknown): [number, number, number] {
  const [x, y, z] = listOf(value);
  return [int(x) ?? 0, int(y) ?? 0, int(z) ?? 0];
}

function warnOfGaps(trace: Trace, seen: Set<string>, processCount: number): void {
  if (seen.has("pool") || seen.has("heap")) {
    trace.warn(
      "import-tensors-only",
      "The file tells only of PyTorch's tensors, while it was profiling. It does not say who made the older ones, nor which leaked.",
    );
  } else {
    trace.warn(
      "import-no-allocations",
      "The file has no allocations. Pass profile_memory=True to torch.profiler.profile.",
    );
  }
  if (seen.has("python")) {
    trace.warn(
      "import-no-lines",
      "The file gives the line where each Python function begins, not the line that it was at.",
    );
  } else {
    trace.warn(
      "import-no-stacks",
      "The file names operators, not your code. Pass with_stack=True to torch.profiler.profile.",
    );
  }
  if (!trace.contents.timeline) {
    trace.warn(
      "import-no-timeline",
      "The file has no kernels or copies. Add ProfilerActivity.CUDA to the profiler's activities.",
    );
  }
  if (processCount > 1) {
    trace.warn(
      "import-merged",
      "The file mixes several processes, which count here as one. Import each rank's own trace.",
    );
  }
  trace.warnOfCopies();
}
