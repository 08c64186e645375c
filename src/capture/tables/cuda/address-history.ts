import { bisector, bisectRight } from "d3-array";
import type { CaptureFile } from "../../capture-file.ts";

/** A block's addresses, from the call that made it to the one that freed it. */
export interface Tenancy {
  allocation: number;
  start: number;
  end: number;
  fromCall: number;
  untilCall: number;
}

const byCall = bisector((tenancy: Tenancy) => tenancy.fromCall);

/**
 * Finds the block that held an address during a call. It is a segment tree over the blocks' edges: the blocks that
 * cover one node never lived at once, so each node's list is searched by call.
 */
export class TenancyIndex {
  private readonly edges: number[];
  private readonly nodes = new Map<number, Tenancy[]>();

  constructor(tenancies: Tenancy[]) {
    this.edges = [...new Set(tenancies.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
    for (const tenancy of [...tenancies].sort((a, b) => a.fromCall - b.fromCall)) {
      let [low, high] = [this.leafOf(tenancy.start), this.leafOf(tenancy.end)];
      for (; low < high; low >>= 1, high >>= 1) {
        if (low & 1) this.add(low++, tenancy);
        if (high & 1) this.add(--high, tenancy);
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

  private add(node: number, tenancy: Tenancy): void {
    if (!this.nodes.get(node)?.push(tenancy)) this.nodes.set(node, [tenancy]);
  }

  private leafOf(address: number): number {
    return this.edges.length + bisectRight(this.edges, address) - 1;
  }
}

/** Where a capture's blocks lay. */
export class AddressHistory extends TenancyIndex {
  constructor(capture: CaptureFile) {
    const tenancies: Tenancy[] = [];
    const add = (allocation: number, start: number, bytes: number, fromCall: number, until: number): void => {
      if (start !== 0)
        tenancies.push({ allocation, start, end: start + bytes, fromCall, untilCall: until || Infinity });
    };
    for (const block of capture.all("CudaAllocation")) {
      add(block.ref, block.address, block.bytes, block.call, block.freeCall);
    }
    for (const { allocation, address, bytes, call, unmapCall } of capture.all("CudaMapping")) {
      add(allocation, address, bytes, call, unmapCall);
    }
    super(tenancies);
  }
}
