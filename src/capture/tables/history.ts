import type { RowSink } from "../../profile/schema.ts";
import { type CaptureFile, readU64 } from "../capture-file.ts";
import type { ProcessContext } from "./context.ts";
import { addChange, type Changes } from "./counter-history.ts";
import type { Flow, Gauge, Ledger, Site } from "./ledger.ts";

const ENTRY_BYTES = 40;

/** A tally as it was at the end of a step, or what it did in that step. */
interface State extends Flow {
  step: number;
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
        count: readU64(data, at + 8),
        bytes: readU64(data, at + 16),
        freed_count: readU64(data, at + 24),
        freed_bytes: readU64(data, at + 32),
      };
      const known = states.get(tally);
      known ? known.push(state) : states.set(tally, [state]);
    }
  }
  return states;
}

/** A running program changes its tallies and pages while they are read. */
function precedes(earlier: State, later: State): boolean {
  return earlier.step <= later.step && earlier.count <= later.count && earlier.freed_bytes <= later.freed_bytes;
}

const NOTHING: State = { step: 0, count: 0, bytes: 0, freed_count: 0, freed_bytes: 0 };
const byStep = (a: State, b: State): number => a.step - b.step;

/** What each of a site's tallies did between its states, in the order of the steps. */
function changesOf(site: Site, states: Map<number, State[]>, stepTicks: number): State[] {
  const changes: State[] = [];
  for (const { ref, lastTime, allocated, freed } of site.tallies) {
    const step = Math.floor(lastTime / stepTicks);
    const last = { step, count: allocated[0]!, bytes: allocated[1]!, freed_count: freed[0]!, freed_bytes: freed[1]! };
    const known = states.get(ref) ?? [];
    if (known.length > 1) known.sort(byStep);
    known.push(last);
    let before = NOTHING;
    for (const state of known) {
      if (!precedes(state, last) || !precedes(before, state)) continue;
      changes.push({
        step: state.step,
        count: state.count - before.count,
        bytes: state.bytes - before.bytes,
        freed_count: state.freed_count - before.freed_count,
        freed_bytes: state.freed_bytes - before.freed_bytes,
      });
      before = state;
    }
  }
  return site.tallies.length > 1 ? changes.sort(byStep) : changes;
}

/** The allocations, their bytes, the frees and their bytes of all sites together. */
export type GaugeFlows = Map<Gauge, Changes>;

/** Adds the rows of `site_history`. A step lasts 2^shift ticks. */
export function addHistoryRows(process: ProcessContext, ledger: Ledger, shift: number, sink: RowSink): GaugeFlows {
  const flows: GaugeFlows = new Map([...ledger.gauges.values()].map((gauge) => [gauge, new Map()]));
  const states = readStates(process.capture, shift);
  const stepTicks = 2 ** shift;
  for (const site of ledger.sites.values()) {
    const changes = changesOf(site, states, stepTicks);
    for (let index = 0; index < changes.length; index++) {
      const { step, count, bytes, freed_count, freed_bytes } = changes[index]!;
      const next = changes[index + 1];
      if (next?.step === step) {
        next.count += count;
        next.bytes += bytes;
        next.freed_count += freed_count;
        next.freed_bytes += freed_bytes;
      } else if (count !== 0 || freed_count !== 0 || freed_bytes !== 0) {
        const sums = flows.get(site.gauge)!;
        addChange(sums, step, 4, 0, count);
        const row = sums.get(step)!;
        row[1]! += bytes;
        row[2]! += freed_count;
        row[3]! += freed_bytes;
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
  return flows;
}
