/** One caching allocator of a snapshot: that of a device, or that of pinned host memory. */
import type { TracedProcess } from "../trace/trace.ts";
import { listOf, size } from "../trace/values.ts";
import { type Block, Blocks } from "./blocks.ts";
import type { Stacks } from "./frames.ts";
import { type Emit, replaySegments, type Segment, type SegmentEvent } from "./segments.ts";

export type Dict = Map<unknown, unknown>;

/** The allocator rounds each request up to this, and counts it so. The events give the request. */
const BLOCK_BYTES = 512;
const SEGMENT_ACTION = /^segment_(?:alloc|free|map|unmap)$/;
const BLOCK_ACTION = /^(?:alloc|free|free_requested|free_completed|oom)$/;

export class Allocator {
  eventCount = 0;
  segmentsAgree = true;
  private changeCount = 0;
  readonly blocks = new Blocks((...event) => this.emitBlock(...event));
  private lastNs = Number.NEGATIVE_INFINITY;
  private readonly segmentEvents: SegmentEvent[] = [];
  private readonly segments: Segment[] = [];
  private readonly held: Block[] = [];

  /** The host's has no `device`. Each of its blocks is a whole segment, so only those are kept. */
  constructor(
    private readonly device: number | null,
    private readonly process: TracedProcess,
    private readonly stacks: Stacks,
    private readonly skip: () => void,
  ) {}

  /** Under enabled="state" the history holds the last event alone. */
  get hasHistory(): boolean {
    return this.changeCount > 1;
  }

  addEvent(action: string, event: Dict, statedNs: number): void {
    // The list has the true order, and many events share a microsecond.
    const time_ns = Math.max(statedNs, this.lastNs + 1);
    this.lastNs = time_ns;
    this.eventCount++;
    this.process.cover(time_ns);
    const isOfSegment = SEGMENT_ACTION.test(action);
    if (!isOfSegment && (this.device === null || !BLOCK_ACTION.test(action))) return;
    const [address, bytes] = [action === "oom" ? 0 : size(event.get("addr")), size(event.get("size"))];
    if (address === null || bytes === null) {
      this.skip();
      return;
    }
    if (action !== "oom") this.changeCount++;
    const isRelease = /free|unmap/.test(action);
    const stack_id = isRelease ? null : this.stacks.idOf(event.get("frames"));
    const stream = size(event.get("stream"));
    if (isOfSegment) {
      const kind = action.endsWith("map") ? "virtual" : "plain";
      this.segmentEvents.push({ time_ns, address, bytes, stack_id, stream, isRelease, kind });
      if (this.device !== null) this.blocks.changeSegment({ time_ns, address, bytes }, isRelease);
      return;
    }
    const rounded = Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
    const block = { time_ns, address, bytes: rounded, requested_bytes: bytes, stack_id, stream };
    if (action === "oom") this.emitBlock("fail", block, time_ns, size(event.get("device_free")));
    else if (action === "alloc") this.blocks.allocate(block);
    else this.blocks.free(block, action !== "free_completed");
  }

  /** Of the final state. */
  addSegment(segment: Dict): void {
    const [start, totalBytes] = [size(segment.get("address")), size(segment.get("total_size"))];
    if (start === null || totalBytes === null) {
      this.skip();
      return;
    }
    const stream = size(segment.get("stream"));
    const kind = segment.get("is_expandable") ? "virtual" : "plain";
    const stack_id = this.stacks.idOf(segment.get("frames"));
    this.segments.push({ address: start, bytes: totalBytes, kind, stream, stack_id });
    let next = start;
    for (const block of this.device === null ? [] : listOf(segment.get("blocks"))) {
      const bytes = block instanceof Map ? size(block.get("size")) : null;
      if (bytes === null) {
        this.skip();
        continue;
      }
      // Before PyTorch 2.1 a block has no address, and its frames are in its history.
      const fields = block as Dict;
      const address = size(fields.get("address")) ?? next;
      next = address + bytes;
      if (fields.get("state") !== "active_allocated") continue;
      const [history] = listOf(fields.get("history"));
      this.held.push({
        address,
        bytes,
        stream,
        requested_bytes: size(fields.get("requested_size")),
        stack_id: this.stacks.idOf((history instanceof Map ? history : fields).get("frames")),
      });
    }
  }

  finish(): void {
    const { process, device } = this;
    if (!Number.isFinite(process.startNs)) process.cover(0);
    const space = device === null ? "pinned" : "device";
    const emit: Emit<Segment> = (action, segment, time_ns) =>
      process.add("memory_events", { ...segment, action, space, device, time_ns });
    // What only the final state shows happens after every event.
    const endNs = process.endNs + 1;
    this.blocks.finish(this.held, endNs, this.hasHistory);
    this.segmentsAgree = replaySegments(this.segments, this.segmentEvents, endNs, emit);
  }

  private emitBlock(action: string, block: Block, time_ns: number | null, free_bytes: number | null = null): void {
    const { address, bytes, requested_bytes, stack_id, stream } = block;
    this.process.add("memory_events", {
      action,
      space: "pool",
      device: this.device,
      time_ns,
      address,
      bytes,
      requested_bytes,
      free_bytes,
      stack_id,
      stream,
    });
  }
}
