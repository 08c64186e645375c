import { bisector, bisectRight } from "d3-array";
import type { CaptureFile } from "../../capture-file.ts";

/** A block's addresses, from the call that made it to the one that freed it. */
export interface BlockSpan {
  allocation: number;
  start: number;
  end: number;
  fromCall: number;
  untilCall: number;
}

const byCall = bisector((span: BlockSpan) => span.fromCall);

/**
 * Finds the block that held an address during a call. It is a segment tree over the blocks' edges: the blocks that
 * cover one node never lived at once, so each node's list is searched by call.
 */
export class BlockSpanIndex {
  private readonly edges: number[];
  private readonly nodes = new Map<number, BlockSpan[]>();

  constructor(spans: BlockSpan[]) {
    this.edges = [...new Set(spans.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
    for (const span of [...spans].sort((a, b) => a.fromCall - b.fromCall)) {
      let [low, high] = [this.leafOf(span.start), this.leafOf(span.end)];
      for (; low < high; low >>= 1, high >>= 1) {
        if (low & 1) this.add(low++, span);
        if (high & 1) this.add(--high, span);
      }
    }
  }

  /** A graph's launch may make a block, use it and free it, so both ends count. */
  allocationAt(address: number, call: number): number | null {
    if (!(address >= this.edges[0]!)) return null;
    for (let node = this.leafOf(address); node > 0; node >>= 1) {
      const list = this.nodes.get(node);
      const latest = list?.[byCall.right(list, call) - 1];
      if (latest && call <= latest.untilCall) return latest.allocation;
    }
    return null;
  }

  private add(node: number, span: BlockSpan): void {
    if (!this.nodes.get(node)?.push(span)) this.nodes.set(node, [span]);
  }

  private leafOf(address: number): number {
    return this.edges.length + bisectRight(this.edges, address) - 1;
  }
}

/** Where a capture's blocks lay. */
export class AddressHistory extends BlockSpanIndex {
  constructor(capture: CaptureFile) {
    const spans: BlockSpan[] = [];
    const add = (allocation: number, start: number, bytes: number, fromCall: number, until: number): void => {
      if (start !== 0) spans.push({ allocation, start, end: start + bytes, fromCall, untilCall: until || Infinity });
    };
    for (const block of capture.all("CudaAllocation")) {
      add(block.ref, block.address, block.bytes, block.call, block.freeCall);
    }
    for (const { allocation, address, bytes, call, unmapCall } of capture.all("CudaMapping")) {
      add(allocation, address, bytes, call, unmapCall);
    }
    super(spans);
  }
}
