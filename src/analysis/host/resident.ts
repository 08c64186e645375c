import { SYSTEM_SPACES } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { number, type Result, stored, text, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";

/** The largest sample of any one process, and what it was made of. Tidemark's own memory is not in it. */
export interface Resident extends Omit<Result<typeof SAMPLE>, "processId" | "fileBytes" | "sharedBytes"> {
  /** Live in the heap and in the program's own mappings, around the time of the sample. */
  requestedBytes: number;
  /** With `requestedBytes`, less `untouchedBytes`, these sum to `residentBytes`. */
  parts: ResidentParts;
  /** Requested but not resident: never written, or swapped out. At least this much. */
  untouchedBytes: number;
}

export interface ResidentParts {
  /** Code and mapped files. Measured. */
  fileBytes: number;
  /** Measured. */
  sharedBytes: number;
  /** The allocator's headers and padding, estimated from the number of live blocks. */
  paddingBytes: number;
  /** At most: the deepest known stacks of the threads then alive. */
  stackBytes: number;
  /** At most: writable and thread-local variables. */
  variableBytes: number;
  /** What the others leave: freed but kept by the allocator, inherited through fork, or unseen. */
  unexplainedBytes: number;
}

/** An 8-byte header, and on average as much again to reach a multiple of 16. */
const PADDING_PER_BLOCK = 16;

const SAMPLE = {
  host: text("r.host"),
  pid: number("r.pid"),
  ...stored("resident", "timeNs", "residentBytes"),
  /** The kernel's high-water mark, which also sees between samples. */
  highWaterBytes: number(
    "greatest(resident_bytes, arg_max(high_water_bytes - r.collector_bytes, time_ns) OVER (PARTITION BY process_id))",
  ),
  ...stored("resident", "virtualBytes", "swapBytes"),
  fileBytes: number(),
  sharedBytes: number("shared_memory_bytes"),
  processId: number(),
};

export async function largestResident({ database }: Selection): Promise<Resident | null> {
  const [sample] = await database.select(typed`
    SELECT ${SAMPLE} FROM resident r JOIN selected_processes p
      ON r.host = p.host AND r.pid = p.pid AND time_ns BETWEEN p.start_ns AND p.end_ns
    ORDER BY resident_bytes DESC, time_ns LIMIT 1`);
  if (!sample) return null;
  const { processId, fileBytes, sharedBytes, ...figures } = sample;
  const known = await database.selectOne(KNOWN_USES, { process: processId, time: sample.timeNs });
  const anonymous = sample.residentBytes - fileBytes - sharedBytes;
  let left = Math.max(anonymous - known.requested, 0);
  const take = (most: number): number => {
    const taken = Math.min(left, most);
    left -= taken;
    return taken;
  };
  const paddingBytes = take(known.blocks * PADDING_PER_BLOCK);
  const stackBytes = take(known.stacks);
  const variableBytes = take(known.variables);
  return {
    ...figures,
    requestedBytes: known.requested,
    parts: { fileBytes, sharedBytes, paddingBytes, stackBytes, variableBytes, unexplainedBytes: left },
    untouchedBytes: Math.max(known.requested - anonymous, 0),
  };
}

const KNOWN = {
  requested: number(`(SELECT coalesce(sum(bytes), 0) FROM (
      SELECT coalesce(
        arg_min(high_bytes, time_ns) FILTER (time_ns >= $time),
        arg_max(live_bytes, time_ns) FILTER (time_ns < $time)) AS bytes
      FROM levels JOIN this USING (process_id) WHERE space IN ${sqlList(SYSTEM_SPACES)} GROUP BY space))`),
  blocks: number(`(SELECT greatest(coalesce(sum(count - freed_count), 0), 0) FROM site_history
      SEMI JOIN (FROM selected_sites WHERE space = 'heap') USING (process_id, site)
      WHERE process_id = $process AND time_ns <= $time)`),
  stacks: number(`(SELECT coalesce(sum(stack_bytes), 0) FROM threads
      WHERE process_id = $process AND start_ns <= $time AND coalesce(end_ns >= $time, true))`),
  variables: number(`(SELECT coalesce(sum(bytes * if(kind = 'tls', peak_threads, 1)), 0)
      FROM module_data JOIN process_modules USING (module_id) JOIN this USING (process_id)
      WHERE kind <> 'constant')`),
};

/** The first level that ends after the sample covers it. Without one, nothing has changed since the last. */
const KNOWN_USES = typed`
  WITH this AS (FROM selected_processes WHERE process_id = $process)
  SELECT ${KNOWN}`;
