/** Traces of torch.profiler (Kineto): Chrome's trace-event JSON, of one process, in microseconds. */
import { memoize } from "../../memoize.ts";
import { decodeChunks, decodeText } from "../../text-file.ts";
import type { Importer, ImportJob } from "./importer.ts";
import { addCopy, addCopyRequest, addKernel, addMemoryEvent, addMemset, addSync, type Event } from "./kineto/events.ts";
import { operatorScope, pythonScope } from "./kineto/frames.ts";
import { warnOfGaps } from "./kineto/gaps.ts";
import { readJsonList } from "./streams/json-list.ts";
import type { Trace, TracedProcess } from "./trace/trace.ts";
import { type Fields, fieldsOf, int, listOf, long, real, size, text } from "./trace/values.ts";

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

export const kineto: Importer = {
  title: "a PyTorch profiler trace",
  recognises: (head) => /^\s*[[{]/.test(decodeText(head)),
  async read({ input, head, trace, onRead }: ImportJob) {
    const reader = new EventReader(trace);
    const texts = decodeChunks(input.chunks(onRead), head);
    const hasEvents = await readJsonList(texts, "traceEvents", reader, input);
    if (!reader.isKineto) {
      throw input.foreign(hasEvents ? "JSON without any event of PyTorch's profiler" : "JSON without traceEvents");
    }
    reader.finish();
  },
};

class EventReader {
  isKineto = false;
  private readonly process: TracedProcess;
  /** Whole milliseconds. Nanoseconds since 1970 would not be exact. */
  private originUs: number | undefined;
  private baseMs = 0;
  /** The GPUs that the file describes, that hold its tensors, and that ROCm says its work ran on. */
  private readonly devices = { described: new Set<number>(), tensors: new Set<number>(), rocm: new Set<unknown>() };
  private readonly pids = new Set<string>();
  private readonly names = new Map<string, string>();
  private hasPython = false;
  private readonly kernelId = memoize((name: string) => this.trace.code.kernel(name, name));
  private readonly runtimeId = memoize((name: string) => this.trace.code.cudaFunction("runtime", name));
  private readonly driverId = memoize((name: string) => this.trace.code.cudaFunction("driver", name));
  private readonly operatorScope = memoize((name: string) => operatorScope(name, this.trace.code));
  private readonly pythonScope = memoize((name: string) => pythonScope(name, this.trace.code));

  constructor(private readonly trace: Trace) {
    this.process = trace.process(0);
  }

  member(key: string, value: unknown): void {
    if (key === "baseTimeNanoseconds") this.baseMs = Math.round((real(value) ?? 0) / 1e6);
    if (key === "distributedInfo") this.process.rank = int(fieldsOf(value).rank);
    if (key === "host_name") this.process.host = text(value) || this.process.host;
    if (key !== "deviceProperties") return;
    for (const [index, gpu] of listOf(value).map(fieldsOf).entries()) {
      this.devices.described.add(int(gpu.id) ?? index);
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
    const kind = isMemory ? "memory" : event.ph === "X" ? KINDS.get(text(event.cat)?.toLowerCase() ?? "") : undefined;
    if (kind === undefined) return;
    this.isKineto ||= kind !== "window";
    const span = this.spanOf(event);
    if (!span || !this.add(kind, { name, span, event, args })) this.trace.skip();
  }

  finish(): void {
    const { trace, process } = this;
    const [pid] = this.pids;
    trace.epochMs = this.baseMs + (this.originUs ?? 0) / 1000;
    process.pid = int(pid) ?? 0;
    process.command = this.names.get(`${pid}`) ?? "";
    for (const [tid, thread] of process.threads) thread.name = this.names.get(`${pid} ${tid}`) ?? "";
    trace.contents.timeline = trace.has("gpu_kernels", "gpu_copies", "gpu_memsets", "gpu_calls");
    // ROCm numbers all the machine's processors, where PyTorch numbers the visible GPUs.
    const { described, tensors, rocm } = this.devices;
    const [only] = [described, tensors].find(({ size }) => size === 1) ?? [];
    if (rocm.size === 1) trace.deviceOfAllWork = only;
    warnOfGaps(trace, this.hasPython, this.pids.size);
  }

  private spanOf({ ts, dur = 0 }: Fields): Event["span"] | undefined {
    const [startUs, durationUs] = [real(ts), real(dur)];
    if (startUs === null || durationUs === null) return undefined;
    this.originUs ??= Math.floor(startUs / 1000) * 1000;
    const start_ns = Math.round((startUs - this.originUs) * 1000);
    const end_ns = start_ns + Math.max(Math.round(durationUs * 1000), 0);
    return long(start_ns) === null || long(end_ns) === null ? undefined : { start_ns, end_ns };
  }

  private thread({ pid, tid }: Fields): number {
    // A Python thread that ran no operator has the pid 0.
    if (id(pid) !== 0) this.pids.add(`${id(pid)}`);
    return this.process.thread(id(tid));
  }

  /** Returns whether the event made sense. */
  private add(kind: string, read: Event): boolean {
    const { process } = this;
    const { name, event, args } = read;
    const { start_ns, end_ns } = read.span;
    // Only ROCm gives its work a `kind`.
    if (args.kind !== undefined && args.device !== undefined) this.devices.rocm.add(args.device);
    const holder = kind === "memory" ? (int(args["Device Id"]) ?? -1) : -1;
    if (holder >= 0) this.devices.tensors.add(holder);
    if (kind === "kernel") return addKernel(process, read, this.kernelId(name));
    if (kind === "copy") return addCopy(process, read);
    if (kind === "memset") return addMemset(process, read);
    if (kind === "sync") return addSync(process, read);
    if (kind === "memory") return addMemoryEvent(process, read, this.thread(event));
    if (kind === "window") {
      process.cover(start_ns);
      process.cover(end_ns);
    } else if (kind === "call") {
      const function_id = (event.cat === "cuda_driver" ? this.driverId : this.runtimeId)(name);
      const call_id = size(args.correlation) || null;
      process.add("gpu_calls", { start_ns, end_ns, thread: this.thread(event), call_id, function_id, result: 0 });
      if (call_id !== null) addCopyRequest(process, read, call_id);
    } else if (kind === "range" || name.startsWith("ProfilerStep#")) {
      process.add("scopes", { start_ns, end_ns, thread: this.thread(event), kind: "push", name });
    } else {
      this.hasPython ||= kind === "python";
      const scope = kind === "python" ? this.pythonScope(name) : this.operatorScope(name);
      process.add("scopes", Object.assign({ start_ns, end_ns, thread: this.thread(event) }, scope));
    }
    return true;
  }
}

function id(value: unknown): string | number {
  return long(value) ?? text(value) ?? "";
}
