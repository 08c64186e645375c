import type { Unit } from "../analysis/metrics.ts";
import { formatBytes, formatCount, formatDuration, formatShare } from "../analysis/units.ts";

const FORMATS: Record<Unit, (value: number) => string> = {
  bytes: formatBytes,
  count: formatCount,
  ns: formatDuration,
  share: formatShare,
  ratio: (value) => `${value < 10 ? value.toFixed(1) : formatCount(value)}x`,
  flag: (value) => (value ? "yes" : "no"),
};

/** An estimate is marked with ~, and a figure that does not exist is a dash. */
export function figure(unit: Unit, value: unknown, estimated: unknown = false): string {
  if (typeof value !== "number") return "-";
  return (estimated && value !== 0 ? "~" : "") + FORMATS[unit](value);
}
