import { group } from "d3-array";
import type { RowSink } from "../../profile/schema.ts";
import type { ProcessContext } from "./context.ts";
import { type Counters, type Gauge, liveBytes } from "./counters.ts";

interface Level {
  start: number;
  end: number;
  high: number;
  live: number;
}

/** Adds the rows of `peaks` and `levels`. */
export function addGaugeRows(process: ProcessContext, counters: Counters, sink: RowSink): void {
  const levels = group(process.capture.all("Level"), ({ gauge }) => gauge);
  for (const [ref, gauge] of counters.gauges) {
    const { record, peakBytes } = gauge;
    const peakTime = gauge.peaksAtEnd ? gauge.lastTime : record.peakTime;
    sink.add("peaks", {
      ...gauge.key,
      peak_bytes: peakBytes,
      peak_ns: process.timeOf(peakTime),
      // The total can be too low when the true peak passes, and too high when another is published.
      peak_error_bytes: 2 * record.heldBytes,
    });
    const open = {
      start: record.start,
      end: Math.max(gauge.lastTime, record.start),
      high: record.high,
      live: liveBytes(gauge.total),
    };
    const closed = levels.get(ref)?.sort((a, b) => a.end - b.end) ?? [];
    addLevels(process, gauge, [...closed, open], peakTime, sink);
  }
}

function addLevels(process: ProcessContext, gauge: Gauge, levels: Level[], peakTime: number, sink: RowSink): void {
  const { process_id, space, device } = gauge.key;
  let lastNs = Number.NEGATIVE_INFINITY;
  let lastLive = 0;
  const clamp = (bytes: number): number => Math.max(0, Math.min(bytes, gauge.peakBytes));
  const add = (ns: number, live: number, high: number): void => {
    lastNs = Math.max(ns, lastNs + 1);
    lastLive = clamp(live);
    sink.add("levels", {
      process_id,
      space,
      device,
      time_ns: lastNs,
      live_bytes: lastLive,
      high_bytes: clamp(Math.max(high, live)),
    });
  };
  const peakLevel = levels.findLast((level) => level.start <= peakTime) ?? levels[0];
  for (const level of levels) {
    const startNs = process.timeOf(level.start);
    const endNs = process.timeOf(level.end);
    // The total stood still until this level began, which matters only after a pause.
    if (startNs - lastNs > endNs - startNs) add(startNs, lastLive, lastLive);
    add(endNs, level.live, level === peakLevel ? gauge.peakBytes : level.high);
  }
  if (process.endNs > lastNs) add(process.endNs, lastLive, lastLive);
}
