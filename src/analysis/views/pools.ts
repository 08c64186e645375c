/** The columns of pools and of training, which the report and the viewer share. Their rows come from the summary. */
import { bytes, count, duration, metric, text, word } from "./column.ts";

const UNKNOWN = { absent: "unknown" };

export const POOL_COLUMNS = [
  bytes("peakBytes", "in use", { ...UNKNOWN, bar: true }),
  bytes("reservedBytes", "reserved", UNKNOWN),
  bytes("largestFreeBytes", "largest free", { ...UNKNOWN, mark: { sign: "~", if: "largestFreeEstimated" } }),
  bytes("roundingBytes", "rounding", { ...UNKNOWN, help: "What was lost to rounding" }),
  bytes("mostReservedBytes", "most reserved", { ...UNKNOWN, help: "At any time" }),
  text("name", "pool"),
];

const FLOW = [metric("count"), metric("bytes")];
/** A row has one of these: the first for the whole run, and the second for a chosen time. */
const HELD = [metric("atPeakBytes", { absent: "", bar: true }), metric("liveBytes", { absent: "", bar: true })];
const SUMS = [
  duration("timeNs", "host time"),
  ...FLOW,
  bytes("h2dBytes", "to GPU", { absent: "", help: "Copied to the device" }),
  bytes("d2hBytes", "to host", { absent: "", help: "Copied to the host" }),
  bytes("highBytes", "highest", { bar: true, help: "The most that was in use" }),
];

export const PHASE_COLUMNS = [word("phase"), ...SUMS, ...HELD];
export const STEP_COLUMNS = [count("step"), ...SUMS, bytes("endBytes", "at its end")];
export const HOLDER_COLUMNS = [...HELD, ...FLOW, text("name")];
export const PEAK_PART_COLUMNS = [
  bytes("bytes", "at peak"),
  count("count", "tensors"),
  bytes("largestBytes", "largest"),
  word("phase"),
  word("category"),
  text("maker", "made by"),
];
