import type { ProcessContext } from "./context.ts";
import { twoTo } from "./powers.ts";

const ENTRY_BYTES = 16;

/** The step of 2^shift ticks in which a page's entry was made. */
export const stepOf = (time: number, shift: number): number => Math.floor((time >>> 6) * twoTo((time & 63) - shift));

/** A step of the history, and by how much each of some counters grew in it. */
export type Changes = Map<number, number[]>;

/** The past of the counters that one kind of page keeps. See CounterPage among the records. */
export class CounterHistory {
  /** By counter: a step and the value at its end, in turn. */
  private readonly states = new Map<number, number[]>();

  constructor(
    private readonly process: ProcessContext,
    pages: "CounterPage" | "CoarsePage",
    private readonly shift: number,
  ) {
    for (const page of process.capture.all(pages)) {
      if (page.level < shift) continue;
      const data = process.capture.tail(pages, page.ref);
      const end = Math.min(page.used * ENTRY_BYTES, data.length);
      for (let at = 0; at + ENTRY_BYTES <= end; at += ENTRY_BYTES) {
        const counter = data.readUInt32LE(at);
        const known = this.states.get(counter) ?? this.states.set(counter, []).get(counter)!;
        known.push(
          stepOf(data.readUInt32LE(at + 4), shift),
          data.readInt32LE(at + 12) * 2 ** 32 + data.readUInt32LE(at + 8),
        );
      }
    }
  }

  /** Adds to `changes` what a record's counters did. Those of a step sum to `values`. Older captures have no `stamp`. */
  changesOf(first: number, stamp: number, values: number[], changes: Changes = new Map()): Changes {
    if (stamp === 0) return changes;
    const lastStep = stepOf(stamp, this.shift);
    for (let index = 0; index < values.length; index++) {
      if (values[index] === 0) continue;
      const known = this.states.get(first + index);
      if (!known) {
        addChange(changes, lastStep, values.length, index, values[index]!);
        continue;
      }
      const states: [step: number, value: number][] = [];
      // A running program goes on while its pages are read.
      for (let at = 0; at < known.length; at += 2) if (known[at]! < lastStep) states.push([known[at]!, known[at + 1]!]);
      states.sort((a, b) => a[0] - b[0] || a[1] - b[1]).push([lastStep, values[index]!]);
      let before = 0;
      for (const [step, value] of states) {
        if (value !== before) addChange(changes, step, values.length, index, value - before);
        before = value;
      }
    }
    return changes;
  }

  /** When a step ends, as in `site_history`. */
  endOf(step: number): number {
    return Math.min(this.process.timeOf((step + 1) * twoTo(this.shift)), this.process.endNs);
  }

  spanOf(step: number): { start_ns: number; end_ns: number } {
    return {
      start_ns: Math.min(this.process.timeOf(step * twoTo(this.shift)), this.process.endNs),
      end_ns: this.endOf(step),
    };
  }
}

export function addChange(changes: Changes, step: number, width: number, index: number, change: number): void {
  const row = changes.get(step) ?? changes.set(step, new Array(width).fill(0)).get(step)!;
  row[index]! += change;
}
