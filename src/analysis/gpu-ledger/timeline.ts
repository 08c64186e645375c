import type { Balance } from "./books.ts";

export type LedgerPoint = Balance & { timeNs: number; usedBytes: number };

interface Held {
  point: LedgerPoint;
  /** This process's part of the card. */
  ownBytes: number;
}

const STRETCHES = 80;

/** A pool's tensors come and go while the driver's figure stands still. */
function holdsMore(held: Held, other: Held | undefined): boolean {
  if (other === undefined) return true;
  const [a, b] = [held.point, other.point];
  return (held.ownBytes - other.ownBytes || a.tensors - b.tensors || a.allocations - b.allocations) > 0;
}

/** Keeps of each stretch of a run when the process held most, when the card did, and how it ended. */
export class Timeline {
  private readonly stretches = new Map<number, { own: Held; card: LedgerPoint; last: LedgerPoint }>();
  private peak: Held | undefined;

  constructor(
    private readonly startNs: number,
    private readonly endNs: number,
  ) {}

  /** Returns whether the process has never held more. */
  add(point: LedgerPoint, ownBytes: number): boolean {
    const held = { point, ownBytes };
    const index = Math.floor(((point.timeNs - this.startNs) / (this.endNs - this.startNs + 1)) * STRETCHES);
    const { own, card = point } = this.stretches.get(index) ?? {};
    this.stretches.set(index, {
      own: holdsMore(held, own) ? held : own!,
      card: point.usedBytes > card.usedBytes ? point : card,
      last: point,
    });
    const isPeak = holdsMore(held, this.peak);
    if (isPeak) this.peak = held;
    return isPeak;
  }

  points(): LedgerPoint[] {
    const kept = [...this.stretches.values()].flatMap(({ own, card, last }) => [own.point, card, last]);
    return [...new Set(kept)].sort((a, b) => a.timeNs - b.timeNs);
  }
}
