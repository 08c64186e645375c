import { SYSTEM_SPACES } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { number, type Result, stored, typed } from "../../profile/typed-sql.ts";
import type { Scope, Selection } from "../selection.ts";
import { countAt, countsOf, type PageCount, peakCounts } from "./page-counts.ts";

/** What one process's resident memory was made of at one moment. Tidemark's own is beside it, in `collectorBytes`. */
export interface HostLedger extends PageCount {
  host: string;
  pid: number;
  /** False where no pages were counted: the parts are then worked out from a sample of the kernel's totals. */
  counted: boolean;
  /** Live in the heap and in the program's own mappings, around that time. */
  requestedBytes: number;
  /** Requested but not resident: never written, or swapped out. At least this much. */
  untouchedBytes: number;
  /** The kernel's high-water mark for this process, which also sees between samples. */
  highWaterBytes: number;
  virtualBytes: number;
  swapBytes: number;
}

export interface Resident extends HostLedger {
  /** The kernel's high-water mark of the largest process, which need not be this one. */
  peakBytes: number;
}

/** An 8-byte header, and on average as much again to reach a multiple of 16. */
const PADDING_PER_BLOCK = 16;
/** A process whose lines hold less gets the ledger if it has this many times the resident memory. */
const MUCH_LARGER = 1.5;

const SAMPLE = {
  processId: number(),
  ...stored("resident", "timeNs", "residentBytes", "fileBytes", "virtualBytes", "swapBytes"),
  sharedBytes: number("shared_memory_bytes"),
  collectorBytes: number("coalesce(r.collector_bytes, 0)"),
  highWaterBytes: number(
    "greatest(resident_bytes, arg_max(high_water_bytes - r.collector_bytes, time_ns) OVER (PARTITION BY process_id))",
  ),
};
type Sample = Result<typeof SAMPLE>;

async function firstSample({ database }: Scope, rest: string): Promise<Sample | undefined> {
  const [sample] = await database.select(typed`
    SELECT ${SAMPLE} FROM resident r JOIN selected_processes p
      ON r.host = p.host AND r.pid = p.pid AND time_ns BETWEEN p.start_ns AND p.end_ns ${rest} LIMIT 1`);
  return sample;
}

/** The ledger at the peak of the `resident` space, or without counts, at the largest sample of any one process. */
export async function largestResident(selection: Selection): Promise<Resident | null> {
  const sample = await firstSample(selection, "ORDER BY resident_bytes DESC, time_ns");
  const counts = await peakCounts(selection, sample ? [sample.processId] : []);
  const isOutgrown = sample && sample.residentBytes > (counts[0]?.residentBytes ?? 0) * MUCH_LARGER;
  const count = isOutgrown ? counts.find(({ processId }) => processId === sample.processId) : counts[0];
  const ledger = count ? await counted(selection, count) : sample && (await estimated(selection, sample));
  return ledger ? { ...ledger, peakBytes: Math.max(sample?.highWaterBytes ?? 0, ledger.highWaterBytes) } : null;
}

/** The ledger of the largest process at a moment. Null where none had been counted by then. */
export async function residentAt(selection: Selection, timeNs: number): Promise<HostLedger | null> {
  const count = await countAt(selection, timeNs);
  return count ? counted(selection, count) : null;
}

/** The ledger of a process's last count, if it has any. */
export async function lastResident(selection: Selection, processId: number): Promise<HostLedger | null> {
  const count = (await countsOf(selection, processId)).at(-1);
  return count ? counted(selection, count) : null;
}

function whose({ processes }: Scope, processId: number): { host: string; pid: number } {
  const { host, pid } = processes.find((process) => process.processId === processId)!;
  return { host, pid };
}

async function counted(selection: Selection, count: PageCount): Promise<HostLedger> {
  const { processId, timeNs, residentBytes, lineBytes, keptInPoolsBytes, parts } = count;
  const sample = await firstSample(selection, `WHERE process_id = ${processId} ORDER BY abs(time_ns - ${timeNs})`);
  const { requested } = await selection.database.selectOne(REQUESTS, { process: processId, time: timeNs });
  // Python requests whole arenas, which also hold padding and free room.
  const touched = Math.max(lineBytes, parts.blockBytes) + keptInPoolsBytes + parts.paddingBytes;
  return {
    ...whose(selection, processId),
    ...count,
    counted: true,
    requestedBytes: requested,
    untouchedBytes: Math.max(requested - touched, 0),
    highWaterBytes: Math.max(sample?.highWaterBytes ?? 0, residentBytes),
    virtualBytes: sample?.virtualBytes ?? 0,
    swapBytes: sample?.swapBytes ?? 0,
  };
}

async function estimated(selection: Selection, { fileBytes, sharedBytes, ...sample }: Sample): Promise<HostLedger> {
  const known = await selection.database.selectOne(KNOWN_USES, { process: sample.processId, time: sample.timeNs });
  let left = Math.max(sample.residentBytes - fileBytes - sharedBytes, 0);
  const take = (most: number): number => {
    const taken = Math.min(left, most);
    left -= taken;
    return taken;
  };
  const parts = {
    blockBytes: take(known.requested),
    paddingBytes: take(known.blocks * PADDING_PER_BLOCK),
    keptBytes: 0,
    stackBytes: take(known.stacks),
    variableBytes: take(known.variables),
    ...{ fileBytes, sharedBytes, hugePageBytes: 0, inheritedBytes: 0, earlierBytes: 0 },
    unexplainedBytes: left,
  };
  return {
    ...whose(selection, sample.processId),
    ...sample,
    ...{ lineBytes: 0, keptInPoolsBytes: 0, changeBytes: 0, groupPages: 0, overcountedBytes: 0, parts, counted: false },
    requestedBytes: known.requested,
    untouchedBytes: known.requested - parts.blockBytes,
  };
}

/** The first level that ends after the moment covers it. Without one, nothing has changed since the last. */
const REQUESTED = number(`(SELECT coalesce(sum(bytes), 0) FROM (
      SELECT coalesce(
        arg_min(high_bytes, time_ns) FILTER (time_ns >= $time),
        arg_max(live_bytes, time_ns) FILTER (time_ns < $time)) AS bytes
      FROM levels WHERE process_id = $process AND space IN ${sqlList(SYSTEM_SPACES)} GROUP BY space))`);

const REQUESTS = typed`SELECT ${{ requested: REQUESTED }}`;

const KNOWN = {
  requested: REQUESTED,
  blocks: number(`(SELECT greatest(coalesce(sum(count - freed_count), 0), 0) FROM site_history
      SEMI JOIN (FROM selected_sites WHERE space = 'heap') USING (process_id, site)
      WHERE process_id = $process AND time_ns <= $time)`),
  stacks: number(`(SELECT coalesce(sum(stack_bytes), 0) FROM threads
      WHERE process_id = $process AND start_ns <= $time AND coalesce(end_ns >= $time, true))`),
  variables: number(`(SELECT coalesce(sum(bytes * if(kind = 'tls', peak_threads, 1)), 0)
      FROM module_data JOIN process_modules USING (module_id) JOIN this USING (process_id)
      WHERE kind <> 'constant')`),
};

const KNOWN_USES = typed`
  WITH this AS (FROM selected_processes WHERE process_id = $process)
  SELECT ${KNOWN}`;
