/**
 * PyTorch's memory snapshots, from torch.cuda.memory._dump_snapshot: the allocator's segments and blocks at the end,
 * and for each device the latest events that led there. Blocks are the space `pool`, and segments the space `device`.
 */
import type { Importer, ImportJob } from "./importer.ts";
import { readPickle } from "./streams/pickle.ts";
import { replaySegments, type Segment, type SegmentEvent } from "./torch-segments.ts";
import type { Trace, TracedProcess } from "./trace/trace.ts";
import { int, listOf, long, size, text } from "./trace/values.ts";

type Dict = Map<unknown, unknown>;

/** The allocator rounds each request up to this, and counts it so. The events give the request. */
const BLOCK_BYTES = 512;
/** A block stops counting as allocated when its free is asked for, though another stream may hold it for longer. */
const BLOCK_ACTIONS = new Map([
  ["alloc", "allocate"],
  ["free_requested", "free"],
  ["free", "free"],
  ["oom", "fail"],
]);
/** The frames that take the stack, and the allocator's own. */
const RECORDER =
  /^(?:torch::(?:unwind|CapturedTraceback|cuda::\(anonymous namespace\)::gather)|c10::cuda::CUDACachingAllocator)/;
/** The backward pass has no Python frames, so its nodes are the nearest thing to the user's lines. */
const AUTOGRAD_NODE =
  /^torch::autograd::(?:generated::(\w+)|(AccumulateGrad|CopyBackwards|CopySlices)|CppNode<(.+)>)::apply\(/;

export const torchSnapshot: Importer = {
  title: "a PyTorch memory snapshot",
  recognises: ([first, protocol = 0]) => first === 0x80 && protocol >= 2 && protocol <= 5,
  async read({ input, trace, onRead }: ImportJob) {
    const reader = new SnapshotReader(trace);
    const root = await readPickle(
      (pass) => input.chunks((share) => onRead((pass + share) / 2)),
      (item, unfinished) => reader.takeEvent(item, unfinished),
      input,
    );
    // torch.cuda.memory_snapshot() gives the segments alone.
    const segments = root instanceof Map ? root.get("segments") : root;
    const isSegment = (item: unknown): item is Dict => item instanceof Map && item.has("total_size");
    if (!Array.isArray(segments) || !segments.every(isSegment)) throw input.foreign("a pickle of something else");
    reader.finish(segments);
  },
};

class SnapshotReader {
  private readonly process: TracedProcess;
  private readonly segmentEvents: SegmentEvent[] = [];
  private readonly frameIds = new WeakMap<object, number | null>();
  private originUs: number | undefined;
  private eventCount = 0;
  private hasFrames = false;

  constructor(private readonly trace: Trace) {
    this.process = trace.process(0);
  }

  takeEvent(item: unknown, unfinished: readonly unknown[]): boolean {
    if (!(item instanceof Map) || unfinished[unfinished.length - 2] === "frames") return false;
    // There are two for each record_function of a long run, and they are not used.
    if (unfinished.at(-2) === "external_annotations") return true;
    if (!item.has("action")) return false;
    // On top are the key, the list of devices, and the devices' lists that have not yet joined it.
    const key = unfinished.findLastIndex((each) => !Array.isArray(each));
    if (unfinished[key] !== "device_traces" || unfinished.length < key + 3) return false;
    this.addEvent(item, listOf(unfinished[key + 1]).length + unfinished.length - key - 3);
    return true;
  }

  finish(segments: Dict[]): void {
    const { trace, process } = this;
    const last = segments.flatMap((segment) => this.addBlocks(segment));
    for (const event of replaySegments(last, this.segmentEvents)) process.add("memory_events", event);
    if (last.length > 0 && this.eventCount === 0) process.cover(0);
    trace.epochMs = (this.originUs ?? 0) / 1000;
    trace.contents.timeline = false;
    const remedy = "Call torch.cuda.memory._record_memory_history() as the program starts.";
    trace.warn(
      "import-tensors-only",
      "The file tells only of PyTorch's allocator, as far back as its history goes: not of kernels, copies or leaks.",
    );
    if (this.eventCount === 0) {
      trace.warn(
        "import-no-history",
        `The file holds one moment and no history, so the peak was probably higher. ${remedy}`,
      );
    } else if (this.originUs === undefined) {
      trace.warn("import-no-times", "The file has no times, so its events are shown a microsecond apart.");
    }
    if (!this.hasFrames) trace.warn("import-no-stacks", `The file has no stacks. ${remedy}`);
  }

  private addEvent(event: Dict, device: number): void {
    const name = text(event.get("action")) ?? "";
    const timeUs = long(event.get("time_us"));
    if (timeUs !== null) this.originUs ??= Math.floor(timeUs / 1000) * 1000;
    const time_ns = long(1000 * (timeUs === null ? this.eventCount : timeUs - this.originUs!));
    this.eventCount++;
    const action = BLOCK_ACTIONS.get(name);
    const isOfSegment = /^segment_(?:alloc|free|map|unmap)$/.test(name);
    if (!action && !isOfSegment) return;
    const [address, bytes] = [action === "fail" ? 0 : size(event.get("addr")), size(event.get("size"))];
    if (time_ns === null || address === null || bytes === null) {
      this.trace.skip();
      return;
    }
    const isRelease = /free|unmap/.test(name);
    const stack_id = isRelease ? null : this.stackOf(event.get("frames"));
    const block = { device, time_ns, address, bytes, stack_id, stream: size(event.get("stream")) };
    if (action) {
      const rounded = Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
      this.process.add(
        "memory_events",
        Object.assign(block, {
          action,
          space: "pool",
          bytes: rounded,
          requested_bytes: bytes,
          free_bytes: size(event.get("device_free")),
        }),
      );
    } else this.segmentEvents.push({ ...block, isRelease, kind: name.endsWith("map") ? "virtual" : "plain" });
  }

  private addBlocks(segment: Dict): Segment[] {
    const [start, totalBytes] = [size(segment.get("address")), size(segment.get("total_size"))];
    if (start === null || totalBytes === null) {
      this.trace.skip();
      return [];
    }
    const place = { device: int(segment.get("device")) ?? 0, stream: size(segment.get("stream")) };
    let next = start;
    for (const block of listOf(segment.get("blocks"))) {
      const bytes = block instanceof Map ? size(block.get("size")) : null;
      if (bytes === null) {
        this.trace.skip();
        continue;
      }
      // Before PyTorch 2.1 a block has no address, and its frames are in its history.
      const fields = block as Dict;
      const address = size(fields.get("address")) ?? next;
      next = address + bytes;
      if (fields.get("state") !== "active_allocated") continue;
      const [history] = listOf(fields.get("history"));
      const stack_id = this.stackOf((history instanceof Map ? history : fields).get("frames"));
      this.process.add("memory_events", {
        ...place,
        action: "held",
        space: "pool",
        address,
        bytes,
        requested_bytes: size(fields.get("requested_size")),
        stack_id,
      });
    }
    const kind = segment.get("is_expandable") ? "virtual" : "plain";
    return [{ ...place, address: start, bytes: totalBytes, kind, stack_id: this.stackOf(segment.get("frames")) }];
  }

  /** Frames come innermost first, and the same objects recur. */
  private stackOf(frames: unknown): number | null {
    const ids: number[] = [];
    for (const frame of listOf(frames)) {
      if (!(frame instanceof Map)) continue;
      let id = this.frameIds.get(frame);
      if (id === undefined) {
        id = this.frameId(frame);
        this.frameIds.set(frame, id);
      }
      if (id !== null) ids.push(id);
    }
    this.hasFrames ||= ids.length > 0;
    return this.trace.code.stackOf(ids);
  }

  private frameId(frame: Dict): number | null {
    const name = text(frame.get("name")) || "??";
    const path = text(frame.get("filename")) ?? "";
    const isPython = /\.py$|^<|ipykernel/.test(path);
    if (!isPython && RECORDER.test(name)) return null;
    const node = AUTOGRAD_NODE.exec(name)?.slice(1).join("");
    if (node) return this.trace.code.frame({ kind: "native", function: node, module: "[operator]" });
    const place = { file: path === "" || path === "??" ? null : path, line: int(frame.get("line")) || null };
    return this.trace.code.frame({ kind: isPython ? "python" : "native", function: name, ...place });
  }
}
