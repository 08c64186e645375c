import type { Balance } from "./card-state.ts";

export type LedgerPoint = Balance & { timeNs: number; usedBytes: number };

export interface Held {
  point: LedgerPoint;
  /** This process's part of the card. */
  ownBytes: number;
}

const STRETCHES = 80;

/** A pool's tensors come and go while the driver's figure stands still. */
export function holdsMore(held: Held, other: Held | undefined): boolean {
  if (other === undefined) return true;
  const [a, b] = [held.point, other.point];
  return (held.ownBytes - other.ownBytes || a.tensors - b.tensors || a.allocations - b.allocations) > 0;
}

/** Keeps of each stretch of a run when the process held most, when the card did, and how it ended. */
export class Timeline {
  private readonly stretches = new Map<number, { own: Held; card: LedgerPoint; last: LedgerPoint }>();

  constructor(
    private readonly startNs: number,
    private readonly endNs: number,
  ) {}

  add(held: Held): void {
    const { point } = held;
    const index = Math.floor(((point.timeNs - this.startNs) / (this.endNs - this.startNs + 1)) * STRETCHES);
    const { own, card = point } = this.stretches.get(index) ?? {};
    this.stretches.set(index, {
      own: holdsMore(held, own) ? held : own!,
      card: point.usedBytes > card.usedBytes ? point : card,
      last: point,
    });
  }

  points(peak?: LedgerPoint): LedgerPoint[] {
    const kept = [...this.stretches.values()].flatMap(({ own, card, last }) => [own.point, card, last]);
    return [...new Set(peak ? [...kept, peak] : kept)].sort((a, b) => a.timeNs - b.timeNs);
  }
}
