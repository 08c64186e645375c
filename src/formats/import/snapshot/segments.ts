/**
 * The segments of one allocator. An expandable one is mapped and unmapped in pieces of any extent, so addresses do not
 * pair up.
 */
import { type Range, Ranges, without } from "./ranges.ts";

export interface Segment extends Range {
  kind: string;
  stream: number | null;
  stack_id: number | null;
}

export interface SegmentEvent extends Segment {
  time_ns: number;
  isRelease: boolean;
}

export type Emit<R> = (action: "allocate" | "free" | "held" | "fail", range: R, timeNs: number | null) => void;

/**
 * Undoes the events to find what was reserved at first, and then plays them forward. Unmapping a part of a range frees
 * it all and allocates what remains, as a realloc does. Returns whether the events agree with the final state.
 */
export function replaySegments(atEnd: Segment[], events: SegmentEvent[], endNs: number, emit: Emit<Segment>): boolean {
  const ranges = new Ranges(atEnd);
  const forward = events
    .toReversed()
    .map((event) => {
      if (!event.isRelease) {
        // Under context="state" only the final state has stacks.
        const [later] = ranges.cut(event).hit;
        return { ...event, stack_id: event.stack_id ?? later?.stack_id ?? null };
      }
      ranges.add(event);
      return event;
    })
    .reverse();
  let agrees = true;
  const play = (event: SegmentEvent): void => {
    const { hit, remains } = ranges.cut(event);
    agrees &&= hit.length > 0 === event.isRelease;
    for (const segment of hit) emit("free", segment, event.time_ns);
    for (const segment of remains) emit("allocate", segment, event.time_ns);
    if (event.isRelease) return;
    ranges.add(event);
    emit("allocate", event, event.time_ns);
  };
  for (const segment of ranges.all) emit("held", segment, null);
  for (const event of forward) play(event);

  const [gone, gained] = [without(ranges.all, atEnd), without(atEnd, ranges.all)];
  for (const segment of gone) play({ ...segment, time_ns: endNs, isRelease: true });
  for (const segment of gained) play({ ...segment, time_ns: endNs, isRelease: false });
  return agrees && gone.length + gained.length === 0;
}
