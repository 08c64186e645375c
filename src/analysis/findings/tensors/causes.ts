/** Why a pool refused a request, by its own figures and the driver's. */
import { FRAMEWORKS } from "../../../profile/frameworks.ts";
import { formatBytes, MiB } from "../../units.ts";

/** A refused request, and the state of its pool and device. */
export interface Refusal {
  owner: string;
  bytes: number;
  used: number;
  reserved: number | null;
  free: number | null;
  total: number | null;
  largestFree: number | null;
}

export type Cause = "request" | "live data" | "fragmentation" | "limit" | "outside" | "unknown";

/** PyTorch asks the driver for up to this much more than a request. */
const SEGMENT_SLACK = 20 * MiB;

/** Enough to be blamed for a refusal, when others hold it. */
export const isMuchOfGpu = (bytes: number, totalBytes: number): boolean =>
  bytes >= Math.max(totalBytes / 10, 1024 * MiB);

/** There is always some cache, and a context. Either is the cause only if it is large, and the request would fit without it. */
export function causeOf({ owner, bytes, used, reserved, free, total }: Refusal): Cause {
  if (free === null || total === null) return "unknown";
  if (bytes > total) return "request";
  if (bytes + SEGMENT_SLACK <= free) return "limit";
  const cached = (reserved ?? used) - used;
  // Such a pool cannot give its cache back to make room for a larger segment.
  if (FRAMEWORKS[owner]?.isAlwaysPooled && bytes > cached && bytes <= cached + free) return "limit";
  const outside = total - free - used - cached;
  if (bytes <= cached + free && cached >= total / 20) return "fragmentation";
  if (bytes + used <= total && isMuchOfGpu(outside, total)) return "outside";
  return bytes > used + cached ? "request" : "live data";
}

/** A limit that refuses a request lies near what the pool has, so that stands in for the GPU. */
export function causeUnderLimit({ bytes, used, reserved }: Refusal): keyof typeof UNDER_LIMIT {
  const cached = (reserved ?? used) - used;
  if (bytes <= cached && cached >= (used + cached) / 20) return "fragmentation";
  return bytes > used + cached ? "request" : "live data";
}

const UNDER_LIMIT = {
  request: "The request exceeds all that the pool held.",
  "live data": "Live data filled the pool.",
  fragmentation: "The pool had the bytes, but in fragments.",
};

const CAUSES: Record<Cause, string> = {
  request: "The cause is the request's own size.",
  "live data": "The cause is live data.",
  fragmentation: "The cause is fragmentation.",
  limit: "The cause is a limit on the pool, since the GPU had room.",
  outside: "The cause is memory outside the pool.",
  unknown: "The driver's figures are not known, so neither is the cause.",
};

/** Under a limit, `cause` is what reached it. */
export function causeInWords(refusal: Refusal, cause: Cause): string {
  return causeOf(refusal) === "limit"
    ? `${CAUSES.limit} ${UNDER_LIMIT[cause as keyof typeof UNDER_LIMIT]}`
    : CAUSES[cause];
}

export function stateOf({ used, reserved, free, total, largestFree }: Refusal): string {
  const widest = largestFree === null ? "" : ` in pieces of up to ${formatBytes(largestFree)}`;
  const parts = [
    `${formatBytes(used)} was in use`,
    reserved !== null && `${formatBytes(reserved - used)} cached${reserved > used ? widest : ""}`,
    free !== null &&
      total !== null &&
      `${formatBytes(Math.max(total - free - (reserved ?? used), 0))} outside the pool`,
    free !== null && total !== null && `${formatBytes(free)} of ${formatBytes(total)} free`,
  ];
  return parts.filter(Boolean).join(", ");
}
