/**
 * A snapshot's segments. An expandable one is mapped and unmapped in pieces of any extent, so addresses do not pair up.
 */
import type { StagedRow } from "./trace/staging.ts";

export interface Segment {
  device: number;
  address: number;
  bytes: number;
  kind: string;
  stream: number | null;
  stack_id: number | null;
}

export interface SegmentEvent extends Segment {
  time_ns: number;
  isRelease: boolean;
}

/** Ranges of addresses that do not overlap, in order. */
class Ranges {
  readonly all: Segment[] = [];

  add(segment: Segment): void {
    this.remove(segment);
    if (segment.bytes > 0) this.all.splice(this.firstAfter(segment), 0, segment);
  }

  /** Returns the ranges that it hit, and the parts of them that remain. */
  remove(gap: Segment): { hit: Segment[]; remains: Segment[] } {
    const first = this.firstAfter(gap);
    const end = gap.address + gap.bytes;
    let last = first;
    while (this.all[last]?.device === gap.device && this.all[last]!.address < end) last++;
    const hit = this.all.slice(first, last);
    const remains = hit
      .flatMap((range) => [
        { ...range, bytes: gap.address - range.address },
        { ...range, address: end, bytes: range.address + range.bytes - end },
      ])
      .filter(({ bytes }) => bytes > 0);
    this.all.splice(first, hit.length, ...remains);
    return { hit, remains };
  }

  /** The first that ends after this one begins. */
  private firstAfter({ device, address }: Segment): number {
    let low = 0;
    for (let high = this.all.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const range = this.all[middle]!;
      if ((range.device - device || range.address + range.bytes - address) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/**
 * Undoes the events to find what was reserved at first, and then plays them forward. Unmapping a part of a range frees
 * it all and allocates what remains, as a realloc does.
 */
export function* replaySegments(atEnd: Segment[], events: SegmentEvent[]): Iterable<StagedRow<"memory_events">> {
  const ranges = new Ranges();
  for (const segment of atEnd) ranges.add(segment);
  for (const event of events.toReversed()) event.isRelease ? ranges.add(event) : ranges.remove(event);
  const row = (action: string, segment: Segment, time_ns: number | null): StagedRow<"memory_events"> => ({
    ...segment,
    action,
    space: "device",
    time_ns,
  });
  for (const segment of ranges.all) yield row("held", segment, null);
  for (const event of events) {
    const { hit, remains } = ranges.remove(event);
    for (const segment of hit) yield row("free", segment, event.time_ns);
    for (const segment of remains) yield row("allocate", segment, event.time_ns);
    if (event.isRelease) continue;
    ranges.add(event);
    yield row("allocate", event, event.time_ns);
  }
}
