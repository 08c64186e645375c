import { basename } from "node:path/posix";
import type { Space } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { hasAllBlocks } from "../block-history.ts";
import { plainName } from "../function-name.ts";
import { SIGKILL } from "../processes.ts";
import { killCause, runAround, runs } from "../runs.ts";
import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";
import { counted, formatBytes, formatDuration, formatShare, MiB } from "../units.ts";
import type { Finding, Rule } from "./finding.ts";

const RULE = { rule: "out-of-memory", savingBytes: null, savingNs: null };
const PLACE = "l.function, l.file, l.line, l.module";
/** No machine has this much, so the size is a mistake. */
const ABSURD_BYTES = 2 ** 48;
/** Without the kernel's word, a kill is put down to memory only if the process held some. */
const SUSPICIOUS_BYTES = 16 * MiB;

type Holder = Place & { space: Space; bytes: number; totalBytes: number; estimated: boolean };
type Failure = Place & { space: Space } & Record<
    "processId" | "count" | "timeNs" | "maxBytes" | "liveBytes",
    number
  > & { wasPeak: boolean };

export const outOfMemory: Rule = async (selection) => [...(await kills(selection)), ...(await failures(selection))];

/**
 * Libraries try huge pages and large reserves, and carry on when refused. That counts only if the process then fails.
 * A pool that can be seen into has a rule of its own.
 */
async function failures(selection: Selection): Promise<Finding[]> {
  const rows = await selection.database.rows<Failure>(`
    SELECT space, ${PLACE}, sum(f.count) AS count, min(f.first_ns) AS "timeNs", max(max_bytes) AS "maxBytes",
      arg_min(process_id, f.first_ns) AS "processId", arg_min(live_bytes, f.first_ns) AS "liveBytes",
      arg_min(live_bytes >= 0.95 * gauge_peak_bytes, f.first_ns) AS "wasPeak"
    FROM failures f JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location
    JOIN selected_processes p USING (process_id)
    ANTI JOIN (FROM pool_sites WHERE owner <> 'jax') USING (process_id, site)
    WHERE NOT (in_setup OR space = 'mmap' AND (through_library OR NOT in_user_code))
      OR p.ending = 'signal' OR p.exit_code <> 0
    GROUP BY ALL ORDER BY "timeNs" LIMIT 10`);
  const findings: Finding[] = [];
  for (const row of rows) {
    const { processId, count, timeNs, maxBytes, liveBytes, wasPeak: _, ...place } = row;
    const holder = liveBytes > 0 ? await largestHolder(selection, processId, [place.space], timeNs) : undefined;
    const requests = count === 1 ? "A request for" : `${counted(count, "request")} for up to`;
    const when = formatDuration(timeNs - selection.originNs);
    const held = holder ? `; ${nameOf(holder)} held most, about ${formatBytes(Math.min(holder.bytes, liveBytes))}` : "";
    findings.push({
      ...RULE,
      ...place,
      evidence: `${requests} ${formatBytes(maxBytes)} failed at ${when}, with ${formatBytes(liveBytes)} live in ${place.space}${held}.`,
      advice:
        maxBytes >= ABSURD_BYTES
          ? "No machine has that much: look for a negative, overflowed or uninitialised size."
          : maxBytes > liveBytes
            ? "The request is larger than all that was live: check its size, or do the work in pieces."
            : `Release or shrink what was live then: \`tidemark top --space ${place.space} ${await momentOf(selection, row)}\` lists it.`,
      estimated: false,
    });
  }
  return findings;
}

function nameOf({ function: name, file, line }: Place): string {
  return plainName(name ?? "") + (file ? ` (${basename(file)}:${line})` : "");
}

/** The options of `top` for what was live at a failure. The history shows a block only from the end of its step. */
async function momentOf(selection: Selection, { processId, space, timeNs, wasPeak }: Failure): Promise<string> {
  const { processes, originNs } = selection;
  const { pid, resolutionNs, endNs } = processes.find((process) => process.processId === processId)!;
  const stepEndNs = (await hasAllBlocks(selection, space)) ? timeNs : Math.min(timeNs + resolutionNs, endNs);
  return `${processes.length > 1 ? `--process ${pid} ` : ""}--at ${wasPeak ? "peak" : `${stepEndNs - originNs}ns`}`;
}

/** One finding, for the killed process that held most. */
async function kills(selection: Selection): Promise<Finding[]> {
  const [victim] = await selection.database.rows<{ processId: number }>(`
    SELECT process_id AS "processId" FROM selected_sites JOIN selected_processes p USING (process_id)
    WHERE space IN ('heap', 'mmap', 'pinned') AND (p.signal = ${SIGKILL} OR p.ending = 'unknown')
    GROUP BY 1 ORDER BY sum(bytes - freed_bytes) DESC LIMIT 1`);
  const process = selection.processes.find(({ processId }) => processId === victim?.processId);
  const holder = process && (await largestHolder(selection, process.processId, ["heap", "mmap", "pinned"]));
  if (!process || !holder) return [];
  const run = runAround(await runs(selection), process.host, process.startNs);
  const { bytes, totalBytes, ...place } = holder;
  if (!run?.oomKills && (process.signal !== SIGKILL || totalBytes < SUSPICIOUS_BYTES)) return [];
  const death = process.signal === SIGKILL ? "was killed" : "died";
  return [
    {
      ...RULE,
      ...place,
      evidence: `Process ${process.pid} ${death} with ${formatBytes(totalBytes)} live, ${formatShare(bytes / totalBytes)} of it from this line. ${killCause(run)}`,
      advice: `${run?.oomKills ? "S" : "If it was killed for its memory, s"}hrink or release what this line holds, or ask for more memory. \`tidemark top --sort leakedBytes\` lists all that was live.`,
    },
  ];
}

/** The line that held most at a time, or at the end. */
async function largestHolder(
  { database }: Selection,
  processId: number,
  spaces: Space[],
  timeNs?: number,
): Promise<Holder | undefined> {
  // What happened in the step around that time has no order, so its allocations count and its frees do not.
  const heldThen = `(
    SELECT site, sum(bytes) - coalesce(sum(freed_bytes) FILTER (time_ns <= ${timeNs}), 0) AS held
    FROM site_history JOIN selected_processes USING (process_id)
    WHERE process_id = ${processId} AND time_ns <= ${timeNs} + resolution_ns GROUP BY site)`;
  // Of a stack whose last activity came before, what it held is known exactly.
  const kept = "s.bytes - freed_bytes";
  const held = `sum(${timeNs === undefined ? kept : `if(last_ns < ${timeNs}, ${kept}, least(held, own_peak_bytes))`})`;
  const [holder] = await database.rows<Holder>(`
    SELECT space, ${PLACE}, ${held} AS bytes, sum(${held}) OVER () AS "totalBytes", bool_or(estimated) AS estimated
    FROM selected_sites s ${timeNs === undefined ? "" : `JOIN ${heldThen} USING (site)`}
    JOIN locations l ON l.location = s.user_location
    WHERE process_id = ${processId} AND space IN ${sqlList(spaces)}
    GROUP BY space, ${PLACE} ORDER BY 6 DESC LIMIT 1`);
  return holder && holder.bytes > 0 ? holder : undefined;
}
