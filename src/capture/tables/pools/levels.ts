import type { RowSink } from "../../../profile/schema.ts";
import type { ProcessContext } from "../context.ts";
import type { Pool } from "./pool.ts";

/** What the framework reported at a time, or a segment that came or went. */
interface Change {
  timeNs: number;
  used?: number;
  high?: number;
  reserved?: number;
  segmentBytes?: number;
}

function changesOf({ timeOf }: ProcessContext, { record, levels, segments }: Pool): Change[] {
  const changes: Change[] = levels.map(({ time, used, high, reserved }) => ({
    timeNs: timeOf(time),
    used,
    high,
    reserved,
  }));
  if (record && record.peak > 0 && !levels.some(({ time }) => time === record.peakTime)) {
    changes.push({ timeNs: timeOf(record.peakTime), used: record.peak });
  }
  for (const { start_ns, end_ns, bytes } of segments) {
    changes.push({ timeNs: start_ns, segmentBytes: bytes });
    if (end_ns !== null) changes.push({ timeNs: end_ns, segmentBytes: -bytes });
  }
  return changes.sort((a, b) => a.timeNs - b.timeNs);
}

/** Adds a pool's rows of `pools` and `pool_levels`. No framework reports emptying its cache, so segments count first. */
export function addLevelRows(process: ProcessContext, pool: Pool, sink: RowSink): void {
  const { key, record, segments } = pool;
  const sampleNs = record && record.totalBytes > 0 ? process.timeOf(record.sampleTime) : -Infinity;
  let [used, reserved] = [0, segments.length > 0 ? 0 : -1];
  let sampledReserve = -1;
  for (const change of changesOf(process, pool)) {
    reserved = segments.length > 0 ? reserved + (change.segmentBytes ?? 0) : (change.reserved ?? reserved);
    used = change.used ?? Math.min(used, reserved);
    if (change.timeNs <= sampleNs) sampledReserve = reserved;
    sink.add("pool_levels", {
      ...key,
      time_ns: change.timeNs,
      used_bytes: record ? used : null,
      high_bytes: record ? (change.high ?? used) : null,
      reserved_bytes: reserved < 0 ? null : reserved,
    });
  }
  sink.add("pools", {
    ...key,
    peak_bytes: record?.peak ?? null,
    peak_ns: record ? process.timeOf(record.peakTime) : null,
    total_bytes: record?.totalBytes || null,
    outside_bytes: sampledReserve < 0 ? null : Math.max(0, record!.totalBytes - record!.freeBytes - sampledReserve),
  });
}
