import type { HeapSpace } from "../allocator-model/model.ts";
import type { Driver, Reading } from "./driver.ts";

/** An experiment has no answer: time ran out, the card was never left alone, or the allocator did something odd. */
export class Undetermined extends Error {}

/** An allocator with nothing in it, as an experiment sees it. */
export interface Heap {
  /** What it has taken since the experiment began. */
  readonly usedBytes: number;
  /** Returns the block's address. */
  allocate(bytes: number): Promise<number>;
  free(address: number): Promise<void>;
}

const ATTEMPTS = 3;
/** The most 1-byte blocks that a new context's pools are expected to have room for. */
const MOST_FILLERS = 1 << 14;

/** Runs experiments on one space of a card, each from a clean state, and repeats those that were disturbed. */
export class Bench implements Heap {
  usedBytes = 0;
  /** Whether the memory in use ever changed by no call of ours. */
  wasDisturbed = false;
  private isDisturbed = false;
  private lastReading: number | undefined;
  private contextBytes: number | undefined;
  /** The blocks that fill what room a new context has in its pools. */
  private fillerCount: number | undefined;
  private readonly live = new Set<number>();

  constructor(
    private readonly driver: Driver,
    private readonly space: HeapSpace,
    /** On the clock of `performance.now`. */
    private readonly deadlineMs: number,
  ) {}

  async trial<T>(experiment: (heap: Heap) => Promise<T>): Promise<T> {
    if (this.fillerCount === undefined) await this.countFillers();
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      this.isDisturbed = false;
      const result = await experiment(this).finally(() => this.clean());
      if (!this.isDisturbed) return result;
    }
    throw new Undetermined();
  }

  async allocate(bytes: number): Promise<number> {
    if (performance.now() > this.deadlineMs) throw new Undetermined();
    const { address, ...reading } = await this.driver.allocate(this.space, bytes);
    this.note(reading);
    this.live.add(address);
    return address;
  }

  async free(address: number): Promise<void> {
    this.note(await this.driver.free(this.space, address));
    this.live.delete(address);
  }

  private note({ before, after }: Reading): void {
    if (before !== (this.lastReading ?? before)) this.disturb();
    this.usedBytes += after - before;
    this.lastReading = after;
  }

  private disturb(): void {
    this.isDisturbed = true;
    this.wasDisturbed = true;
  }

  /** Memory that stays is the allocator's own, which a new context lacks, or another process's, which it does not. */
  private async clean(): Promise<void> {
    for (const address of this.live) await this.free(address);
    if (this.usedBytes !== 0) await this.restart();
  }

  private async restart(): Promise<void> {
    const { usedBytes } = await this.driver.startContext();
    if (this.space === "device" && usedBytes !== (this.contextBytes ?? usedBytes)) this.disturb();
    this.contextBytes = usedBytes;
    this.lastReading = undefined;
    for (let count = 0; count < (this.fillerCount ?? 0); count++) await this.allocate(1);
    this.live.clear();
    this.usedBytes = 0;
  }

  private async countFillers(): Promise<void> {
    await this.restart();
    let count = -1;
    for (; this.usedBytes === 0; count++) {
      if (count === MOST_FILLERS) throw new Undetermined();
      await this.allocate(1);
    }
    this.fillerCount = count;
    await (count === 0 ? this.clean() : this.restart());
  }
}
