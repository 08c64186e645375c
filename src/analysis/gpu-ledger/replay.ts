import { type AllocatorModel, type HeapSpace, rulesOf } from "../../allocator-model/model.ts";
import { type Placed, Simulator } from "../../allocator-model/simulator.ts";
import type { Block, Moment } from "./events.ts";

/** The kinds of block that the driver's allocator places. Virtual memory comes in whole pages, and the rest from pools. */
const PLACED = ["plain", "pitched", "array"];

/** One space's blocks, put through a model. */
export class Replay {
  private requestedBytes = 0;
  private readonly placed = new Map<Block, Placed>();

  private constructor(
    private readonly space: HeapSpace,
    private readonly simulator: Simulator,
  ) {}

  /** None where the model lacks a size that it needs. */
  static of(model: AllocatorModel | null | undefined, space: HeapSpace): Replay | undefined {
    const rules = model && rulesOf(model[space]);
    return rules ? new Replay(space, new Simulator(rules)) : undefined;
  }

  /** What the driver takes beyond the bytes asked for. */
  get roundingBytes(): number {
    return this.simulator.usedBytes - this.requestedBytes;
  }

  apply({ freed, allocated }: Moment): void {
    for (const block of freed) {
      const placed = this.placed.get(block);
      if (placed === undefined) continue;
      this.placed.delete(block);
      this.simulator.free(placed);
      this.requestedBytes -= block.bytes;
    }
    for (const block of allocated) {
      if (block.space !== this.space || !PLACED.includes(block.kind)) continue;
      this.placed.set(block, this.simulator.allocate(block.bytes));
      this.requestedBytes += block.bytes;
    }
  }
}
