import { frameworkAdvice } from "../../profile/frameworks.ts";
import { number, type Result, selectList, stored, typed } from "../../profile/typed-sql.ts";
import { plainName } from "../function-name.ts";
import { LOCATION } from "../place.ts";
import { LIVE, largestFree, POOL } from "../pools/largest-free.ts";
import { MADE, makerName, makerOf } from "../pools/makers.ts";
import type { Selection } from "../selection.ts";
import { formatBytes, formatDuration, MiB } from "../units.ts";
import type { Found, Rule } from "./finding.ts";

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

/** There is always some cache, and a context. Either is the cause only if it is large, and the request would fit without it. */
export function causeOf({ bytes, used, reserved, free, total }: Refusal): Cause {
  if (free === null || total === null) return "unknown";
  if (bytes > total) return "request";
  if (bytes + SEGMENT_SLACK <= free) return "limit";
  const cached = (reserved ?? used) - used;
  const outside = total - free - used - cached;
  if (bytes <= cached + free && cached >= total / 20) return "fragmentation";
  if (bytes + used <= total && outside >= Math.max(total / 10, 1024 * MiB)) return "outside";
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

function causeInWords(refusal: Refusal): string {
  const cause = causeOf(refusal);
  return cause === "limit" ? `${CAUSES.limit} ${UNDER_LIMIT[causeUnderLimit(refusal)]}` : CAUSES[cause];
}

function adviceFor(refusal: Refusal): string {
  const fragments = frameworkAdvice(refusal.owner, "defragment");
  const limit = frameworkAdvice(refusal.owner, "limits");
  const shrink =
    "Release or shrink what is held: a smaller batch with gradient accumulation, checkpointing, or a narrower type.";
  const remedies = {
    request: "Check the shapes that it comes from, or do the work in pieces.",
    "live data": shrink,
    fragmentation: `${fragments}, or allocate what lives long before the rest.`,
    outside:
      "Stop other processes on this GPU, or release what other libraries hold: the ledger in `tidemark report` lists them.",
    unknown: shrink,
  };
  const cause = causeOf(refusal);
  return cause === "limit" ? `${remedies[causeUnderLimit(refusal)]} Or raise the limit (${limit}).` : remedies[cause];
}

function stateOf({ used, reserved, free, total, largestFree }: Refusal): string {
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

async function holders({ database }: Selection, { processId, device, owner, timeNs, used }: Failure): Promise<string> {
  const rows = await database.select(
    typed`SELECT ${{ ...LOCATION, bytes: number("sum(b.bytes)") }}
     FROM pool_blocks b JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location,
       (SELECT ${timeNs} AS time_ns) m
     WHERE process_id = ${processId} AND b.device = ${device} AND owner = $owner AND ${LIVE("b")}
     GROUP BY ALL HAVING sum(b.bytes) >= ${used} / 100 ORDER BY 5 DESC, 1, 3 LIMIT 3`,
    { owner },
  );
  const named = rows.map(
    ({ function: name, file, line, bytes }) =>
      `${plainName(name ?? "")}${file && line ? ` at ${file.split("/").at(-1)}:${line}` : ""} (${formatBytes(bytes)})`,
  );
  return named.length > 0 ? ` Most was held by ${named.join(", ")}.` : "";
}

/** Who asked, where the blamed line does not say. */
function asker(selection: Selection, failure: Failure): string {
  const maker = makerOf(selection, failure);
  return maker && (maker.file !== failure.file || maker.line !== failure.line) ? ` by ${makerName(maker)}` : "";
}

const FAILURE = {
  ...stored("pool_failures", "processId", "device", "owner", "timeNs", "bytes"),
  used: number("used_bytes"),
  reserved: number("reserved_bytes").orNull,
  free: number("free_bytes").orNull,
  total: number("total_bytes").orNull,
  largestFree: number().orNull,
  ...LOCATION,
  count: number(),
  ...MADE,
};
type Failure = Result<typeof FAILURE>;

/** Each line's first refusal. */
export const poolOutOfMemory: Rule = async (selection) => {
  const { database, spaces, originNs } = selection;
  if (!spaces.includes("pool")) return [];
  await database.run(`
    CREATE OR REPLACE TEMP TABLE first_refusals AS
    SELECT f.*, ${selectList(LOCATION)}, stack_id, autograd_node, sum(failed_count) OVER place AS count
    FROM pool_failures f JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location
    LEFT JOIN pool_sites USING (process_id, site)
    WINDOW place AS (PARTITION BY line_id) QUALIFY row_number() OVER (place ORDER BY time_ns) = 1 ORDER BY time_ns LIMIT 10`);
  const failures = await database.select(typed`
    SELECT ${FAILURE}
    FROM first_refusals LEFT JOIN ${largestFree("first_refusals")} USING (${POOL}, time_ns) ORDER BY time_ns`);
  const findings: Found[] = [];
  for (const failure of failures) {
    const { function: name, file, line, module, processId, bytes, device, timeNs, count } = failure;
    const again = count > 1 ? `, the first of ${count} here` : "";
    const request = `A request for ${formatBytes(bytes)}${asker(selection, failure)} on GPU ${device} failed at ${formatDuration(timeNs - originNs)}${again}`;
    findings.push({
      rule: "out-of-memory",
      space: "pool",
      processId,
      timeNs,
      question: { at: timeNs - originNs },
      ...{ function: name, file, line, module },
      evidence: `${request}. ${causeInWords(failure)} ${stateOf(failure)}.${await holders(selection, failure)}`,
      advice: adviceFor(failure),
      savingBytes: null,
      savingNs: null,
      estimated: false,
    });
  }
  return findings;
};
