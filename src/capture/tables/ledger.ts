import type { Space } from "../../profile/spaces.ts";
import type { CaptureFile, CaptureRecord } from "../capture-file.ts";

export interface Flow {
  count: number;
  bytes: number;
  freed_count: number;
  freed_bytes: number;
}

export interface Gauge {
  record: CaptureRecord<"Gauge">;
  key: { process_id: number; space: Space; device: number | null };
  total: Flow;
  peakBytes: number;
  /** A kill came between a block's counters and the new peak, or threads held the last bytes back. */
  peaksAtEnd: boolean;
  lastTime: number;
}

export interface Site {
  /** Its number in the process, from 1. */
  number: number;
  record: CaptureRecord<"Site">;
  gauge: Gauge;
  tallies: CaptureRecord<"Tally">[];
}

type Counters = Pick<CaptureRecord<"Tally">, "allocated" | "freed" | "seenPeak" | "atPeak">;

export const noFlow = (): Flow => ({ count: 0, bytes: 0, freed_count: 0, freed_bytes: 0 });

export function addFlow(flow: Flow, { allocated, freed }: Pick<Counters, "allocated" | "freed">, sign = 1): Flow {
  flow.count += sign * allocated[0]!;
  flow.bytes += sign * allocated[1]!;
  flow.freed_count += sign * freed[0]!;
  flow.freed_bytes += sign * freed[1]!;
  return flow;
}

export const liveBytes = (flow: Flow): number => flow.bytes - flow.freed_bytes;

export function bytesAtPeak(counters: Counters, gauge: Gauge): number {
  const changedSince = !gauge.peaksAtEnd && counters.seenPeak === gauge.record.peak;
  return changedSince ? counters.atPeak : counters.allocated[1]! - counters.freed[1]!;
}

/** A capture's gauges and sites by their refs, with the tallies that belong to them. */
export class Ledger {
  readonly gauges = new Map<number, Gauge>();
  readonly sites = new Map<number, Site>();

  constructor(capture: CaptureFile, processId: number) {
    const gauges = new Map<number, Gauge>();
    for (const record of capture.all("Gauge")) {
      const key = { process_id: processId, space: record.space, device: record.device < 0 ? null : record.device };
      gauges.set(record.ref, { record, key, total: noFlow(), peakBytes: 0, peaksAtEnd: false, lastTime: 0 });
    }
    for (const record of capture.all("Site")) {
      const gauge = gauges.get(record.gauge);
      if (!gauge) continue;
      this.gauges.set(record.gauge, gauge);
      this.sites.set(record.ref, { number: this.sites.size + 1, record, gauge, tallies: [] });
    }
    for (const tally of capture.all("Tally")) {
      const site = this.sites.get(tally.site);
      if (!site) continue;
      const { gauge } = site;
      site.tallies.push(tally);
      addFlow(gauge.total, tally);
      gauge.peakBytes += bytesAtPeak(tally, gauge);
      gauge.lastTime = Math.max(gauge.lastTime, tally.lastTime);
    }
    for (const gauge of this.gauges.values()) {
      gauge.peaksAtEnd = liveBytes(gauge.total) > gauge.peakBytes;
      gauge.peakBytes = Math.max(gauge.peakBytes, liveBytes(gauge.total));
    }
  }

  /** When a block last came or went, in ticks. */
  get lastTime(): number {
    return Math.max(0, ...[...this.gauges.values()].map((gauge) => gauge.lastTime));
  }
}
