import type { LedgerLine } from "./lines.ts";
import { type Held, holdsMore } from "./timeline.ts";

type Peak = Held & { lines: LedgerLine[] };

/** A kernel that is loaded late adds a few MiB, which should not move the peak to a moment of few tensors. */
const NEARLY = 0.98;

/** Finds the moment that the ledger shows: when the process held most or, if it held nearly that, had most tensors. */
export class Peaks {
  private mostHeld: Peak | undefined;
  private mostTensors: Peak | undefined;

  add(held: Held, lines: () => LedgerLine[]): void {
    if (holdsMore(held, this.mostHeld)) this.mostHeld = { ...held, lines: lines() };
    const more = held.point.tensors - (this.mostTensors?.point.tensors ?? 0);
    if (more > 0 || (more === 0 && this.mostTensors && holdsMore(held, this.mostTensors))) {
      this.mostTensors = { ...held, lines: lines() };
    }
  }

  chosen(): Peak | undefined {
    const { mostHeld, mostTensors } = this;
    return mostTensors && mostTensors.ownBytes >= mostHeld!.ownBytes * NEARLY ? mostTensors : mostHeld;
  }
}
