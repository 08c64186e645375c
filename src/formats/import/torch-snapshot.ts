/**
 * PyTorch's memory snapshots, from torch.cuda.memory._dump_snapshot: the allocator's segments and blocks at the end,
 * and for each device the latest events that led there. Blocks are the space `pool`, and segments the space `device`,
 * or `pinned` on the host.
 */
import type { Importer, ImportJob } from "./importer.ts";
import { Allocator, type Dict } from "./snapshot/allocator.ts";
import { Stacks } from "./snapshot/frames.ts";
import { warnOfGaps } from "./snapshot/gaps.ts";
import { readPickle } from "./streams/pickle.ts";
import type { Trace } from "./trace/trace.ts";
import { int, listOf, long, text } from "./trace/values.ts";

const isSegment = (item: unknown): item is Dict => item instanceof Map && item.has("total_size");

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
    if (!Array.isArray(segments) || !segments.every(isSegment)) throw input.foreign("a pickle of something else");
    reader.finish(segments, root instanceof Map ? listOf(root.get("host_segments")).filter(isSegment) : []);
  },
};

class SnapshotReader {
  /** By device. The host's has none. */
  private readonly allocators = new Map<number | null, Allocator>();
  private readonly stacks: Stacks;
  private originUs: number | undefined;

  constructor(private readonly trace: Trace) {
    this.stacks = new Stacks(trace.code);
  }

  takeEvent(item: unknown, unfinished: readonly unknown[]): boolean {
    if (!(item instanceof Map) || unfinished[unfinished.length - 2] === "frames") return false;
    // There are two for each record_function of a long run, and they are not used.
    if (unfinished.at(-2) === "external_annotations") return true;
    if (!item.has("action")) return false;
    // On top are the key, the list of devices, and the devices' lists that have not yet joined it.
    const key = unfinished.findLastIndex((each) => !Array.isArray(each));
    if (unfinished[key] === "host_traces") this.addEvent(item, null);
    else if (unfinished[key] !== "device_traces" || unfinished.length < key + 3) return false;
    else this.addEvent(item, listOf(unfinished[key + 1]).length + unfinished.length - key - 3);
    return true;
  }

  finish(segments: Dict[], hostSegments: Dict[]): void {
    const { trace } = this;
    for (const segment of segments) this.allocator(int(segment.get("device")) ?? 0).addSegment(segment);
    for (const segment of hostSegments) this.allocator(null).addSegment(segment);
    const allocators = [...this.allocators.values()];
    for (const allocator of allocators) allocator.finish();
    trace.epochMs = (this.originUs ?? 0) / 1000;
    trace.contents.timeline = false;
    warnOfGaps(trace, allocators, { times: this.originUs !== undefined, frames: this.stacks.hasFrames });
    // Events such as `snapshot` take time, but alone they are nothing to show.
    if (!trace.has("memory_events")) trace.processes.clear();
  }

  private addEvent(event: Dict, device: number | null): void {
    const allocator = this.allocator(device);
    const timeUs = long(event.get("time_us"));
    if (timeUs !== null) this.originUs ??= Math.floor(timeUs / 1000) * 1000;
    const timeNs = long(1000 * (timeUs === null ? allocator.eventCount : timeUs - this.originUs!));
    if (timeNs === null) this.trace.skip();
    else allocator.addEvent(text(event.get("action")) ?? "", event, timeNs);
  }

  private allocator(device: number | null): Allocator {
    const { allocators, trace, stacks } = this;
    if (!allocators.has(device)) {
      allocators.set(device, new Allocator(device, trace.process(0), stacks, () => trace.skip()));
    }
    return allocators.get(device)!;
  }
}
