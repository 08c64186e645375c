import type { ProcessContext } from "./context.ts";
import { twoTo } from "./powers.ts";

const ENTRY_BYTES = 16;

/** The step of 2^shift ticks in which a page's entry was made. */
export const stepOf = (time: number, shift: number): number => Math.floor((time >>> 6) * twoTo((time & 63) - shift));

/** A step of the history, and by how much each of some counters grew in it. */
export type Changes = Map<number, number[]>;

/** A counter's value at the end of a step. */
interface State {
  step: number;
  value: number;
}

const NO_STATES: State[] = [];
const inOrder = (a: State, b: State): number => a.step - b.step || a.value - b.value;

/** The past of the counters that one kind of page keeps. See CounterPage among the records. */
export class CounterHistory {
  /** By counter. */
  private readonly states = new Map<number, State[]>();

  constructor(
    private readonly process: ProcessContext,
    pages: "CounterPage" | "CoarsePage",
    private readonly shift: number,
  ) {
    const { capture } = process;
    const { view } = capture;
    for (const page of capture.all(pages)) {
      if (page.level < shift) continue;
      const { start, end } = capture.entries(pages, page, ENTRY_BYTES);
      for (let at = start; at < end; at += ENTRY_BYTES) {
        const counter = view.getUint32(at, true);
        const step = stepOf(view.getUint32(at + 4, true), shift);
        const value = view.getInt32(at + 12, true) * 2 ** 32 + view.getUint32(at + 8, true);
        const known = this.states.get(counter);
        if (known) known.push({ step, value });
        else this.states.set(counter, [{ step, value }]);
      }
    }
  }

  /** Adds to `changes` what a record's counters did. Those of a step sum to `values`. Older captures have no `stamp`. */
  changesOf(first: number, stamp: number, values: number[], changes: Changes = new Map()): Changes {
    let index = 0;
    const add = (step: number, change: number): void => addChange(changes, step, values.length, index, change);
    for (; index < values.length; index++)
      if (values[index] !== 0) this.follow(first + index, stamp, values[index]!, add);
    return changes;
  }

  /** Likewise for one counter, whose changes are visited in order. */
  follow(counter: number, stamp: number, last: number, visit: (step: number, change: number) => void): void {
    if (stamp === 0 || last === 0) return;
    const lastStep = stepOf(stamp, this.shift);
    const states = this.states.get(counter) ?? NO_STATES;
    if (states.length > 1) states.sort(inOrder);
    let before = 0;
    // A running program goes on while its pages are read.
    for (let at = 0; at < states.length && states[at]!.step < lastStep; at++) {
      const { step, value } = states[at]!;
      if (value !== before) visit(step, value - before);
      before = value;
    }
    if (last !== before) visit(lastStep, last - before);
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
