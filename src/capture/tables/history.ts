import type { RowSink } from "../../profile/schema.ts";
import { type CaptureFile, readU64 } from "../capture-file.ts";
import type { ProcessContext } from "./context.ts";
import { addFlow, type Flow, type Ledger, noFlow } from "./ledger.ts";

const ENTRY_BYTES = 40;

/** A tally as it was at the end of a step. */
interface State {
  step: number;
  allocated: number[];
  freed: number[];
}

function readStates(capture: CaptureFile, shift: number): Map<number, State[]> {
  const states = new Map<number, State[]>();
  for (const page of capture.all("HistoryPage")) {
    if (page.level < shift) continue;
    const data = capture.tail("HistoryPage", page.ref);
    const end = Math.min(page.used * ENTRY_BYTES, data.length);
    for (let at = 0; at + ENTRY_BYTES <= end; at += ENTRY_BYTES) {
      const tally = data.readUInt32LE(at);
      const time = data.readUInt32LE(at + 4);
      const state = {
        step: Math.floor((time >>> 6) * 2 ** ((time & 63) - shift)),
        allocated: [readU64(data, at + 8), readU64(data, at + 16)],
        freed: [readU64(data, at + 24), readU64(data, at + 32)],
      };
      const known = states.get(tally);
      known ? known.push(state) : states.set(tally, [state]);
    }
  }
  return states;
}

/** A running program changes its tallies and pages while they are read. */
function precedes(earlier: State, later: State): boolean {
  return (
    earlier.step <= later.step && earlier.allocated[0]! <= later.allocated[0]! && earlier.freed[1]! <= later.freed[1]!
  );
}

/** Adds the rows of `site_history`. A step lasts 2^shift ticks. */
export function addHistoryRows(process: ProcessContext, ledger: Ledger, shift: number, sink: RowSink): void {
  const states = readStates(process.capture, shift);
  const stepTicks = 2 ** shift;
  for (const site of ledger.sites.values()) {
    const steps = new Map<number, Flow>();
    for (const tally of site.tallies) {
      const last = { step: Math.floor(tally.lastTime / stepTicks), allocated: tally.allocated, freed: tally.freed };
      const past = (states.get(tally.ref) ?? []).filter((state) => precedes(state, last));
      let before: State | undefined;
      for (const state of [...past.sort((a, b) => a.step - b.step), last]) {
        if (before && !precedes(before, state)) continue;
        const flow = addFlow(steps.get(state.step) ?? noFlow(), state);
        steps.set(state.step, before ? addFlow(flow, before, -1) : flow);
        before = state;
      }
    }
    for (const [step, { count, bytes, freed_count, freed_bytes }] of steps) {
      if (count === 0 && freed_count === 0 && freed_bytes === 0) continue;
      const time_ns = Math.min(process.timeOf((step + 1) * stepTicks), process.endNs);
      sink.add("site_history", {
        process_id: process.id,
        site: site.number,
        time_ns,
        count,
        bytes,
        freed_count,
        freed_bytes,
      });
    }
  }
}
