import { formatRate, KiB, MiB } from "../units.ts";

/** Below this a copy's time is mostly latency, and from LARGE_BYTES on mostly bandwidth. */
export const SMALL_BYTES = 64 * KiB;
export const LARGE_BYTES = MiB;

/** Where a limit comes from: the PCIe link's generation and width, or the clock and bus of the device's memory. */
export type LimitSource = "link-properties" | "memory-properties";

/**
 * The most bytes a second that each direction of each device can move. A copy within a device reads and writes every
 * byte. Peers may be joined by NVLink, whose properties are not recorded.
 */
export const LIMITS = `(
  SELECT process_id, device, direction,
    nullif(max(if(direction = 'd2d', memory_bytes_per_second / 2, link_bytes_per_second)), 0) AS limit_rate,
    if(direction = 'd2d', 'memory-properties', 'link-properties') AS limit_source
  FROM gpu_properties, (VALUES ('h2d'), ('d2h'), ('d2d')) directions(direction) GROUP BY process_id, device, direction)`;

/** The kind of the host's side of a copy: pageable, pinned or managed. */
export const HOST_KIND = "CASE direction WHEN 'h2d' THEN source_kind WHEN 'd2h' THEN target_kind END";

export interface Limited {
  limitBytesPerSecond: number | null;
  limitSource: LimitSource | null;
}

const SOURCES: Record<LimitSource, string> = {
  "link-properties": "# over PCIe",
  "memory-properties": "# within a GPU",
};

/** Says what the efficiency of some rows is measured against, if they have one. */
export function limitNote(rows: Partial<Limited>[]): string | undefined {
  const limits = Object.entries(SOURCES).flatMap(([source, text]) => {
    const rates = rows.flatMap((row) => (row.limitSource === source ? formatRate(row.limitBytesPerSecond!) : []));
    return rates.length === 0 ? [] : text.replace("#", new Set(rates).size === 1 ? rates[0]! : "each GPU's own");
  });
  if (limits.length === 0) return undefined;
  return `Efficiency is against the GPU's properties, not a measurement: ${limits.join(", ")}.`;
}
