import { sum } from "d3-array";
import { type AllocatorModel, type HeapSpace, knownOrNull } from "../../allocator-model/model.ts";
import type { Block, Moment, Sample } from "./events.ts";
import { type LedgerLine, LINE_KINDS, type LineKind, type LineSource } from "./lines.ts";
import { Replay } from "./replay.ts";

export type Balance = Record<LineKind, number>;

/** These change what a block takes without making or ending one. */
const MAPPING_CALL = /^cuMem(?:Map|Unmap|SetAccess)/;

const fromDriver = ({ space, kind }: Block): boolean =>
  space === "device" && kind !== "stream-ordered" && kind !== "graph";

const add = <K>(totals: Map<K, number>, key: K, bytes: number): unknown =>
  totals.set(key, (totals.get(key) ?? 0) + bytes);

/** What is in use on one card, brought up to date moment by moment. */
export class CardState {
  /** What the driver last reported. */
  usedBytes: number | null = null;
  /** What it charged to this process, if it said. */
  ownBytes: number | null = null;
  readonly requested: Record<HeapSpace, number> = { device: 0, pinned: 0 };
  readonly replays: Partial<Record<HeapSpace, Replay>>;

  private readonly byOwner = new Map<string, number>();
  private readonly segments = new Map<string, number>();
  private readonly tensors = new Map<string, number>();
  private readonly streamPools = new Map<number, number>();
  private streamOrderedBytes = 0;
  /** What was asked of the driver's allocator, and what those calls were seen to take. */
  private askedBytes = 0;
  private takenBytes = 0;
  /** What other calls were seen to take, by their cause. */
  private readonly taken = new Map<string, number>();
  /** The card before this process had a context on it. */
  private start: Sample | undefined;
  private otherBytes = 0;

  constructor(private readonly model: AllocatorModel | null) {
    this.replays = { device: Replay.of(model, "device"), pinned: Replay.of(model, "pinned") };
  }

  apply(moment: Moment): void {
    for (const block of moment.freed) this.count(block, -block.bytes);
    for (const block of moment.allocated) this.count(block, block.bytes);
    for (const { pool, bytes } of moment.tensors) this.tensors.set(pool, bytes);
    for (const { pool, bytes } of moment.streamPools) this.streamPools.set(pool, bytes);
    for (const sample of moment.samples) this.read(sample, moment);
    this.replays.device?.apply(moment);
    this.replays.pinned?.apply(moment);
  }

  /** What CUDA's stream-ordered pools hold beyond their blocks. */
  get idleStreamPoolBytes(): number {
    return Math.max(sum(this.streamPools.values()) - this.streamOrderedBytes, 0);
  }

  get roundingBytes(): number {
    return this.replays.device?.roundingBytes ?? this.takenBytes - this.askedBytes;
  }

  balance(): Balance {
    const { start, taken } = this;
    // A pool's level is noted a moment after it has given a segment back.
    let tensors = 0;
    for (const [pool, bytes] of this.segments) tensors += Math.min(this.tensors.get(pool) ?? 0, bytes);
    const balance = {
      tensors,
      poolCache: sum(this.segments.values()) - tensors + this.idleStreamPoolBytes,
      allocations: sum(this.byOwner.values()),
      rounding: this.roundingBytes,
      context: (taken.get("context") ?? 0) + (start ? 0 : (this.modelledContextBytes ?? 0)),
      modules: taken.get("module") ?? 0,
      streamsAndGraphs: (taken.get("stream") ?? 0) + (taken.get("graph") ?? 0),
      otherProcesses: start ? start.usedBytes + this.otherBytes - (start.otherBytes ?? 0) : 0,
      unexplained: 0,
    };
    balance.unexplained = (this.usedBytes ?? 0) - sum(Object.values(balance));
    return balance;
  }

  /** The balance, with its allocations by owner. */
  lines(): LedgerLine[] {
    const balance = this.balance();
    const sources: Partial<Record<LineKind, LineSource>> = {
      rounding: this.replays.device ? "modelled" : "measured",
      context: this.start ? "measured" : this.modelledContextBytes === null ? "unknown" : "modelled",
      otherProcesses: this.start ? "measured" : "unknown",
      unexplained: "remainder",
    };
    const owners = [...this.byOwner].filter(([, bytes]) => bytes > 0).sort((a, b) => b[1] - a[1]);
    return LINE_KINDS.flatMap((kind): LedgerLine[] =>
      kind === "allocations" && owners.length > 0
        ? owners.map(([owner, bytes]) => ({ kind, owner, bytes, source: "measured" }))
        : [{ kind, owner: null, bytes: balance[kind], source: sources[kind] ?? "measured" }],
    );
  }

  private get modelledContextBytes(): number | null {
    return this.model && knownOrNull(this.model.contextBytes);
  }

  /** A graph's blocks lie in the memory that its launches were seen to take. */
  private count(block: Block, bytes: number): void {
    if (block.space === "managed") return;
    this.requested[block.space] += bytes;
    if (block.space === "pinned" || block.kind === "graph") return;
    if (fromDriver(block)) this.askedBytes += bytes;
    else this.streamOrderedBytes += bytes;
    if (block.pool !== null && fromDriver(block)) add(this.segments, block.pool, bytes);
    else add(this.byOwner, block.owner, bytes);
  }

  private read(sample: Sample, { freed, allocated }: Moment): void {
    const { cause, callName, changeBytes, otherBytes } = sample;
    this.usedBytes = sample.usedBytes;
    this.ownBytes = sample.ownBytes;
    if (cause === "start") this.start = sample;
    if (otherBytes !== null && this.start?.otherBytes !== null) this.otherBytes = otherBytes;
    if (cause === null || changeBytes === null) return;

    if (cause === "allocation") {
      const isOurs = freed.some(fromDriver) || allocated.some(fromDriver) || MAPPING_CALL.test(callName ?? "");
      if (isOurs) this.takenBytes += changeBytes;
    } else if (cause === "context" && changeBytes < 0 && !sample.hasContext) {
      this.taken.clear();
      this.takenBytes = this.askedBytes;
    } else {
      // A context takes its blocks with it.
      const blockBytes = sum(freed.filter(fromDriver).map(({ bytes }) => bytes));
      add(this.taken, cause, changeBytes + blockBytes);
      this.takenBytes -= blockBytes;
    }
  }
}
