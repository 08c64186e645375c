/**
 * The blocks of one device, from their events and the final state. The history may begin anywhere, since it is a ring
 * buffer, and `skip_actions` may leave any kind of event out of it.
 */
import { anyOverlap, type Range, Ranges } from "./ranges.ts";
import type { Emit } from "./segments.ts";

export interface Block extends Range {
  requested_bytes: number | null;
  stream: number | null;
  stack_id: number | null;
}

export interface BlockEvent extends Block {
  time_ns: number;
}

export class Blocks {
  /** Of the blocks that the history allocated. */
  readonly counts = { allocated: 0, withoutStack: 0, withoutFree: 0 };
  /** The history shows that blocks were made, but has no event of that. */
  lacksAllocations = false;

  /** A block is written when it ends, since the final state may know more of it than its event. */
  private readonly live = new Map<number, BlockEvent>();
  /** The same, until the history shows that it has frees. Meanwhile a block ends when its memory is used again. */
  private unfreed: Ranges<BlockEvent> | undefined = new Ranges();
  /** The frees of blocks that are older than the history. */
  private readonly older = new Map<number, BlockEvent & { isRequest: boolean }>();
  private readonly awaitingCompletion = new Set<number>();
  private hasRequests = false;
  /** An address was freed twice, or a segment was made. */
  private needsAllocations = false;

  constructor(private readonly emit: Emit<Block>) {}

  allocate(event: BlockEvent): void {
    this.counts.allocated++;
    this.reclaim(event);
    const previous = this.live.get(event.address);
    if (previous) this.end(previous, event.time_ns);
    this.live.set(event.address, event);
    this.unfreed?.add(event);
  }

  /**
   * PyTorch stops counting a block when its free is requested. The free completes once no stream uses the block, and
   * that event serves where requests were skipped.
   */
  free(event: BlockEvent, isRequest: boolean): void {
    const { address } = event;
    this.unfreed = undefined;
    this.hasRequests ||= isRequest;
    if (isRequest) this.awaitingCompletion.add(address);
    else if (this.awaitingCompletion.delete(address)) return;
    const block = this.live.get(address);
    if (block) this.end(block, event.time_ns);
    else if (this.older.has(address)) this.needsAllocations = true;
    else this.older.set(address, { ...event, isRequest });
  }

  /** No block can be live in a segment that has just been made or released. */
  changeSegment(event: Range & { time_ns: number }, isRelease: boolean): void {
    this.reclaim(event);
    this.needsAllocations ||= !isRelease;
  }

  /** `held` are the blocks of the final state. */
  finish(held: Block[], endNs: number, hasHistory: boolean): void {
    const heldFromStart = held.filter((block) => {
      const event = this.live.get(block.address);
      // An event has only the size that was asked for, and under context="state" no stack.
      if (event) this.end({ ...event, bytes: block.bytes, stack_id: event.stack_id ?? block.stack_id }, null);
      return !event;
    });
    for (const block of heldFromStart) this.emit("held", block, null);
    if (this.unfreed) this.counts.withoutFree += this.live.size;
    for (const block of this.live.values()) this.end(block, this.hasRequests ? null : endNs);

    // A lone completion follows a request that the ring buffer has dropped.
    const older = [...this.older.values()].filter(({ isRequest }) => isRequest || (hasHistory && !this.hasRequests));
    this.lacksAllocations =
      hasHistory && this.counts.allocated === 0 && (this.needsAllocations || anyOverlap([...older, ...heldFromStart]));
    // They would count from the start, and all at once.
    if (this.lacksAllocations) return;
    for (const event of older) this.emit("free", event, event.time_ns);
  }

  private reclaim(event: Range & { time_ns: number }): void {
    for (const block of this.unfreed?.take(event) ?? []) {
      this.counts.withoutFree++;
      this.end(block, event.time_ns);
    }
  }

  private end(block: BlockEvent, timeNs: number | null): void {
    this.live.delete(block.address);
    if (block.stack_id === null) this.counts.withoutStack++;
    this.emit("allocate", block, block.time_ns);
    if (timeNs !== null) this.emit("free", block, timeNs);
  }
}
