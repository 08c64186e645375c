import { PYTHON_ARENAS, SPACE, type Space, spacesWhere } from "../../profile/spaces.ts";
import { sqlList, sqlText } from "../../profile/sql.ts";
import { flag, number, type Result, text, typed } from "../../profile/typed-sql.ts";
import { hasAllBlocks } from "../block-history.ts";
import { type Occupants, occupantsAt } from "../gpu-ledger/occupants.ts";
import { collectorMemory } from "../host/collector-memory.ts";
import { keptBy, mainHolder } from "../host/holders.ts";
import { worstKill } from "../host/kill.ts";
import { type HostLedger, lastResident } from "../host/resident.ts";
import { isMaterial } from "../host/resident-differs.ts";
import { LOCATION, NO_PLACE } from "../place.ts";
import type { Selection } from "../selection.ts";
import { counted, formatBytes, formatDuration, formatShare, MiB } from "../units.ts";
import { type Found, nameOfLine, type Rule } from "./finding.ts";
import { sentences, wordsAt } from "./gpu/advice.ts";
import { crowdingAdvice, freeBytes, isCrowded, occupantsInWords } from "./gpu/full-card.ts";

const RULE = { rule: "out-of-memory", savingBytes: null, savingNs: null } as const;
/** No machine has this much, so the size is a mistake. */
const ABSURD_BYTES = 2 ** 48;
/** Programs kill their small helpers all the time. */
const NOTABLE_BYTES = 16 * MiB;
/** Custom blocks may lie inside these. */
const ON_HOST = spacesWhere(({ fromSystem, seenBy, onGpu }) => fromSystem || (seenBy === "driver" && !onGpu));
const IS_ARENA = `l.function = ${sqlText(PYTHON_ARENAS)}`;
const NOWHERE = { space: null, ...NO_PLACE, estimated: false };

export const outOfMemory: Rule = async (selection) => [...(await kills(selection)), ...(await failures(selection))];

const FAILURE = {
  space: text<Space>(),
  ...LOCATION,
  count: number("sum(f.count)"),
  timeNs: number("min(f.first_ns)"),
  maxBytes: number("max(max_bytes)"),
  processId: number("arg_min(process_id, f.first_ns)"),
  device: number("arg_min(s.device, f.first_ns)").orNull,
  liveBytes: number("arg_min(live_bytes, f.first_ns)"),
  wasPeak: flag("arg_min(live_bytes >= 0.95 * gauge_peak_bytes, f.first_ns)"),
};
type Failure = Result<typeof FAILURE>;

/**
 * Libraries try huge pages and large reserves, and carry on when refused. That counts only if the process then fails.
 * A pool that can be seen into has a rule of its own.
 */
async function failures(selection: Selection): Promise<Found[]> {
  if (!selection.profile.mayHave("failures")) return [];
  const rows = await selection.database.select(typed`
    SELECT ${FAILURE}
    FROM failures f JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location
    JOIN selected_processes p USING (process_id)
    ANTI JOIN (FROM pool_sites SEMI JOIN (FROM pools WHERE peak_bytes NOTNULL) USING (process_id, owner))
      USING (process_id, site)
    WHERE NOT (in_setup OR space = 'mmap' AND (through_library OR NOT in_user_code))
      OR p.ending = 'signal' OR p.exit_code <> 0
    GROUP BY ALL ORDER BY "timeNs" LIMIT 10`);
  const findings: Found[] = [];
  for (const row of rows) {
    const { processId, count, timeNs, maxBytes, liveBytes, wasPeak: _, device: __, ...place } = row;
    // A failure is in `custom` if the collector was the first to run out, as it recorded an object.
    const mayBeObjects = SPACE[place.space].fromSystem || place.space === "custom";
    const objects = mayBeObjects ? await smallObjects(selection, processId, timeNs) : undefined;
    // They or their arenas are most of what was live in the space, or have left no room for the heap.
    if (objects && objects.totalBytes > Math.max(maxBytes, place.space === "heap" ? liveBytes : liveBytes / 2)) {
      const found = await exhaustedByObjects(selection, row, objects);
      if (!findings.some((other) => other.space === "custom" && nameOfLine(other) === nameOfLine(found)))
        findings.push(found);
      continue;
    }
    const largest = liveBytes > 0 ? await largestLine(selection, processId, [place.space], timeNs) : undefined;
    const holder = largest ? await mainHolder(selection, { ...largest, processId }, largest.bytes, timeNs) : null;
    const requests = count === 1 ? "A request for" : `${counted(count, "request")} for up to`;
    const when = formatDuration(timeNs - selection.originNs);
    const held = largest
      ? `; ${nameOfLine(largest)} held most, about ${formatBytes(Math.min(largest.bytes, liveBytes))}`
      : "";
    const crowd = await crowdAt(selection, row);
    const ours = SPACE[place.space].onGpu ? "" : await collectorMemory(selection, processId);
    const at = await momentOf(selection, row);
    const release = SPACE[place.space].onGpu && (await wordsAt(selection, largest ?? place)).release;
    findings.push({
      ...RULE,
      ...place,
      processId,
      timeNs,
      holder,
      question: { at },
      evidence: sentences(
        `${requests} ${formatBytes(maxBytes)} failed at ${when}, with ${formatBytes(liveBytes)} live in ${place.space}${held}.${keptBy(holder)}`,
        ours,
        crowd && occupantsInWords(crowd),
      ),
      advice: crowd
        ? crowdingAdvice(crowd)
        : maxBytes >= ABSURD_BYTES
          ? "No machine has that much: look for a negative, overflowed or uninitialised size."
          : maxBytes > liveBytes
            ? "The request is larger than all that was live: check its size, or do the work in pieces."
            : sentences(releaseAdvice(selection, processId, place.space, at), release),
      estimated: false,
    });
  }
  return findings;
}

/** Who held the GPU, if the request would have fitted but for other processes. */
async function crowdAt(selection: Selection, failure: Failure): Promise<Occupants | undefined> {
  const { space, processId, device, timeNs, maxBytes } = failure;
  if (space !== "device" || device === null) return undefined;
  const occupants = await occupantsAt(selection, { processId, device, timeNs });
  const wouldFit = occupants && isCrowded(occupants) && maxBytes <= freeBytes(occupants) + occupants.otherBytes;
  return wouldFit ? occupants : undefined;
}

function releaseAdvice({ processes }: Selection, processId: number, space: Space, at: number | "peak"): string {
  const { pid } = processes.find((process) => process.processId === processId)!;
  const options = `${processes.length > 1 ? `--process ${pid} ` : ""}--at ${at === "peak" ? at : `${at}ns`}`;
  return `Release or shrink what was live then: \`tidemark top --space ${space} ${options}\` lists it.`;
}

type Largest = NonNullable<Awaited<ReturnType<typeof largestLine>>>;

/** The line that held most of Python's small objects, in a process whose `custom` space has them. */
async function smallObjects(selection: Selection, processId: number, timeNs?: number): Promise<Largest | undefined> {
  const arenas = `FROM selected_sites s JOIN locations l ON l.location = s.user_location
    WHERE process_id = ${processId} AND ${IS_ARENA}`;
  return (await selection.database.exists(arenas)) ? largestLine(selection, processId, ["custom"], timeNs) : undefined;
}

/** Whichever request comes next fails, so the finding is about the line that held most. */
async function exhaustedByObjects(selection: Selection, failure: Failure, objects: Largest): Promise<Found> {
  const { processId, timeNs, maxBytes } = failure;
  const { bytes, totalBytes, ...place } = objects;
  const holder = await mainHolder(selection, { ...objects, processId }, bytes, timeNs);
  const at = await momentOf(selection, { ...failure, space: "custom", wasPeak: false });
  const when = formatDuration(timeNs - selection.originNs);
  const ours = await collectorMemory(selection, processId);
  return {
    ...RULE,
    ...place,
    processId,
    timeNs,
    holder,
    question: { at },
    evidence: `A request for ${formatBytes(maxBytes)} failed at ${when} in ${nameOfLine(failure)}, with about ${formatBytes(totalBytes)} live in Python's small objects, ${formatShare(bytes / totalBytes)} of it from this line.${keptBy(holder)} ${ours}`,
    advice: releaseAdvice(selection, processId, "custom", at),
  };
}

/** When `top` shows what was live at a failure. The history shows a block only from the end of its step. */
async function momentOf(
  selection: Selection,
  { processId, space, timeNs, wasPeak }: Failure,
): Promise<number | "peak"> {
  const { processes, originNs } = selection;
  const { resolutionNs, endNs } = processes.find((process) => process.processId === processId)!;
  const stepEndNs = (await hasAllBlocks(selection, space)) ? timeNs : Math.min(timeNs + resolutionNs, endNs);
  return wasPeak ? "peak" : stepEndNs - originNs;
}

/** One finding: `out-of-memory` if something shows that, and `killed` if not. */
async function kills(selection: Selection): Promise<Found[]> {
  const kill = await worstKill(selection);
  if (!kill || kill.processId === null) return [];
  // The objects stand for their arenas.
  const spaces: Space[] = (await smallObjects(selection, kill.processId)) ? [...ON_HOST, "custom"] : ON_HOST;
  const live = await largestLine(selection, kill.processId, spaces);
  const ledger = await lastResident(selection, kill.processId);
  const resident =
    ledger && requestsMislead(ledger, live) && (await largestLine(selection, kill.processId, ["resident"]));
  const { bytes, totalBytes, ...place } = resident || (live ?? { ...NOWHERE, bytes: 0, totalBytes: 0 });
  if (!kill.outOfMemory && (resident ? ledger.residentBytes : totalBytes) < NOTABLE_BYTES) return [];
  const holder = live && !resident ? await mainHolder(selection, { ...live, processId: kill.processId }, bytes) : null;
  const share = live ? `, ${formatShare(bytes / totalBytes)} of it from this line` : "";
  const held = resident ? residentAtDeath(selection, ledger, bytes) : `${formatBytes(totalBytes)} live${share}`;
  const ours = await collectorMemory(selection, kill.processId);
  const remedy = `${kill.outOfMemory ? "S" : "If it was killed for its memory, s"}hrink or release what this line holds`;
  const at = resident ? ledger.timeNs - selection.originNs : undefined;
  const process = selection.processes.length > 1 ? `--process ${kill.pid} ` : "";
  const listing = resident
    ? `\`tidemark top --space resident ${process}--at ${at}ns\` lists all that was resident.`
    : `\`tidemark top ${place.space === "custom" ? "--space custom " : ""}--sort leakedBytes\` lists all that was live.`;
  return [
    {
      ...RULE,
      rule: kill.outOfMemory ? "out-of-memory" : "killed",
      ...place,
      processId: kill.processId,
      timeNs: selection.processes.find(({ processId }) => processId === kill.processId)!.endNs,
      holder,
      question: resident ? { at } : { sort: "leakedBytes" },
      evidence: `Process ${kill.pid} was killed with ${held}.${keptBy(holder)} ${kill.cause} ${ours}`,
      advice:
        resident || live
          ? `${remedy}, or ask for more memory. ${listing}`
          : "No block was live, so look at the resident memory and at the other processes, or ask for more memory.",
    },
  ];
}

/** A kill is for resident pages. Where the requests tell the same they are better, being exact up to the last instant. */
function requestsMislead(ledger: HostLedger, live: Largest | undefined): boolean {
  const { requestedBytes, lineBytes, highWaterBytes, residentBytes, parts } = ledger;
  const neverTouched = (live?.totalBytes ?? 0) - highWaterBytes;
  return isMaterial(Math.max(Math.abs(requestedBytes - lineBytes), parts.keptBytes, neverTouched), residentBytes);
}

function residentAtDeath({ originNs }: Selection, { timeNs, residentBytes, parts }: HostLedger, bytes: number): string {
  const kept = isMaterial(parts.keptBytes, residentBytes)
    ? ` and ${formatShare(parts.keptBytes / residentBytes)} freed but kept by the allocator`
    : "";
  const when = formatDuration(timeNs - originNs);
  return `${formatBytes(residentBytes)} resident at its last count (${when}), ${formatShare(bytes / residentBytes)} of it from this line${kept}`;
}

/** The line that held most at a time, or at the end. */
async function largestLine({ database }: Selection, processId: number, spaces: Space[], timeNs?: number) {
  // What happened in the step around that time has no order, so its allocations count and its frees do not.
  const heldThen = `(
    SELECT site, sum(bytes) - coalesce(sum(freed_bytes) FILTER (time_ns <= ${timeNs}), 0) AS held
    FROM site_history JOIN selected_processes USING (process_id)
    WHERE process_id = ${processId} AND time_ns <= ${timeNs} + resolution_ns GROUP BY site)`;
  // Of a stack whose last activity came before, what it held is known exactly.
  const kept = "s.bytes - freed_bytes";
  const held = `sum(${timeNs === undefined ? kept : `if(last_ns < ${timeNs}, ${kept}, least(held, own_peak_bytes))`})`;
  const columns = {
    space: text<Space>(),
    ...LOCATION,
    bytes: number(held),
    totalBytes: number(`sum(${held}) OVER ()`),
    estimated: flag("bool_or(estimated)"),
  };
  const [largest] = await database.select(typed`
    SELECT ${columns} FROM selected_sites s ${timeNs === undefined ? "" : `JOIN ${heldThen} USING (site)`}
    JOIN locations l ON l.location = s.user_location
    WHERE process_id = ${processId} AND space IN ${sqlList(spaces)}
      AND NOT (${spaces.includes("custom")} AND ${IS_ARENA})
    GROUP BY space, function, file, line, module ORDER BY 6 DESC LIMIT 1`);
  return largest && largest.bytes > 0 ? largest : undefined;
}
