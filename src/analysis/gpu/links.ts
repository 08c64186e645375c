import { formatRate, KiB, MiB } from "../units.ts";

/** Below this a copy's time is mostly latency, and from LARGE_BYTES on mostly bandwidth. */
export const SMALL_BYTES = 64 * KiB;
export const LARGE_BYTES = MiB;

/**
 * Where a limit comes from: what `tidemark probe` measured, or else the PCIe link's generation and width, or the clock
 * and bus of the device's memory.
 */
export type LimitSource = "probe" | "link-properties" | "memory-properties";

/**
 * The most bytes a second that each direction of each device can move. A copy within a device reads and writes every
 * byte. Peers may be joined by NVLink, whose properties are not recorded.
 */
export const LIMITS = `(
  SELECT DISTINCT ON (process_id, device, direction) * FROM (
    SELECT process_id, device, direction, bytes_per_second AS limit_rate, 'probe' AS limit_source
    FROM gpu_bandwidths WHERE host_kind IS DISTINCT FROM 'pageable'
    UNION ALL
    SELECT process_id, device, direction, if(direction = 'd2d', memory_bytes_per_second / 2, link_bytes_per_second),
      if(direction = 'd2d', 'memory-properties', 'link-properties')
    FROM gpu_properties, (VALUES ('h2d'), ('d2h'), ('d2d')) directions(direction))
  WHERE limit_rate > 0 ORDER BY limit_source = 'probe' DESC)`;

/** The kind of the host's side of a copy: pageable, pinned or managed. */
export const HOST_KIND = "CASE direction WHEN 'h2d' THEN source_kind WHEN 'd2h' THEN target_kind END";

export interface Limited {
  /** h2d, d2h, d2d, p2p or h2h. */
  direction: string;
  limitBytesPerSecond: number | null;
  limitSource: LimitSource | null;
}

const PLACES: Record<string, string> = { "link-properties": "over PCIe", "memory-properties": "within a GPU" };

/** Says what the efficiency of some rows is measured against, if they have one. */
export function limitNote(rows: Partial<Limited>[]): string | undefined {
  const limited = rows.filter((row): row is Limited => Boolean(row.limitSource));
  const against = (source: string, isProbed: boolean): string[] => {
    const rates = new Map<string, Set<string>>();
    for (const { direction, limitSource, limitBytesPerSecond } of limited) {
      if ((limitSource === "probe") !== isProbed) continue;
      const place = PLACES[limitSource!] ?? direction;
      rates.set(place, (rates.get(place) ?? new Set<string>()).add(formatRate(limitBytesPerSecond!)));
    }
    const parts = [...rates].map(([place, all]) => `${all.size === 1 ? [...all][0] : "each GPU's own"} ${place}`);
    return parts.length === 0 ? [] : [`Efficiency is against ${source}: ${parts.join(", ")}.`];
  };
  const sentences = [
    ...against("what `tidemark probe` measured", true),
    ...against("the GPU's properties, not a measurement", false),
  ];
  return sentences.length === 0 ? undefined : sentences.join(" ");
}
