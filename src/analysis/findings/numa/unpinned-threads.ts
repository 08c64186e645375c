import { number, numbers, typed } from "../../../profile/typed-sql.ts";
import { BLAME_OF_EVENT, placeAt } from "../../numa/groups.ts";
import type { NumaMethod } from "../../numa/method.ts";
import type { Selection } from "../../selection.ts";
import { counted, formatShare } from "../../units.ts";
import type { Found } from "../finding.ts";
import { numaFinding, shareOf } from "./wording.ts";

const LEAST_SHARE = 0.25;
/** A lone thread usually stays near its pages, so it counts only if it did not. */
const LEAST_CROSSED_ALONE = 0.1;

const UNPINNED = {
  ...numbers(["location", "accesses", "unpinned", "crossed", "threadCount"]),
  /** Of the unpinned accesses, those by pinned threads to pages that were touched before their thread was pinned. */
  ofPagesOnly: number(),
  processId: number(),
  processCount: number("count(*) OVER ()"),
};

/** The scheduler may move threads away from their pages, so no placement lasts. One finding, where most of it happens. */
export async function unpinnedThreads(
  selection: Selection,
  method: NumaMethod,
  leastAccesses: number,
  /** A serial first touch was found, whose cure also pins the pages. */
  isSerial: boolean,
): Promise<Found[]> {
  const [row] = await selection.database.select(typed`
    WITH uses AS (
      SELECT e.*, b.user_location, class LIKE 'unpinned%' AS loose,
        sum(count) FILTER (loose) OVER (PARTITION BY process_id, user_location) AS of_place
      FROM numa_accesses e SEMI JOIN selected_processes USING (process_id) ${BLAME_OF_EVENT} WHERE node IS NOT NULL
    ), processes AS (
      SELECT process_id, arg_max(user_location, of_place) AS location,
        sum(count) AS accesses, sum(count) FILTER (loose) AS unpinned,
        coalesce(sum(count) FILTER (loose AND cross_node), 0) AS crossed,
        count(DISTINCT thread) FILTER (loose AND class <> 'unpinnedPage') AS thread_count,
        coalesce(sum(count) FILTER (class = 'unpinnedPage'), 0) AS of_pages_only
      FROM uses GROUP BY process_id)
    SELECT ${UNPINNED} FROM processes
    WHERE unpinned >= greatest(${leastAccesses}, accesses * ${LEAST_SHARE})
      AND (thread_count > 1 OR crossed >= unpinned * ${LEAST_CROSSED_ALONE})
    ORDER BY unpinned DESC LIMIT 1`);
  if (!row) return [];
  const { accesses, unpinned, crossed, threadCount, ofPagesOnly, processId, processCount } = row;
  const isOfPages = ofPagesOnly > unpinned / 2;
  if (isOfPages && isSerial) return [];
  const share = shareOf(method, unpinned, accesses, "memory");
  const outcome = `${formatShare(crossed / unpinned)} of that crossed nodes in this run.`;
  const verdict = isOfPages
    ? {
        evidence: `${share} went to pages that were first touched by a thread that was free to run on several nodes; ${outcome}`,
        advice: "Pin each thread before it first touches memory, and initialise data on the threads that use it.",
      }
    : {
        evidence: `${counted(threadCount, "thread")} had no one node to run on, so the scheduler may part them from their pages. That is ${share}; ${outcome}`,
        advice:
          "Pin the threads: OMP_PROC_BIND=spread OMP_PLACES=cores, the launcher's binding (srun --cpu-bind, mpirun --bind-to), or pthread_setaffinity_np. Then profile again, to see whether their pages follow.",
      };
  const subject = { place: placeAt(selection, row.location), space: null, processId, processCount };
  return [numaFinding("unpinned-threads", method, subject, verdict)];
}
