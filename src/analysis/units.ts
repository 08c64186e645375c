/** Figures as people read them, for the sentences of findings and for every display. */

const BYTE_UNITS = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

function threeDigits(value: number): string {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

export function formatBytes(bytes: number): string {
  if (Math.abs(bytes) < 1023.5) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; Math.abs(value) >= 1023.5 && unit < BYTE_UNITS.length - 1; unit++) value /= 1024;
  return `${threeDigits(value)} ${BYTE_UNITS[unit]}`;
}

export function formatCount(count: number): string {
  return Math.round(count)
    .toFixed(0)
    .replace(/\B(?=(?:\d{3})+$)/g, ",");
}

export function formatDuration(ns: number): string {
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  if (ns < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (ns < 120e9) return `${threeDigits(ns / 1e9)} s`;
  return ns < 7200e9 ? `${threeDigits(ns / 60e9)} min` : `${threeDigits(ns / 3600e9)} h`;
}

/** Only nothing is 0%, and only everything is 100%. */
export function formatShare(share: number): string {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** "1 block", "2 blocks". */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** In powers of ten, as the speeds of links and memories are given. */
export function formatRate(bytesPerSecond: number): string {
  const unit = Math.min(Math.max(Math.floor(Math.log10(bytesPerSecond * 1.0005) / 3), 0), 4);
  return `${threeDigits(bytesPerSecond / 1000 ** unit)} ${["", "k", "M", "G", "T"][unit]}B/s`;
}
