import { sum } from "d3-array";
import { number, type Result, stored, text, typed } from "../profile/typed-sql.ts";
import type { Scope } from "./selection.ts";
import { formatBytes, formatCount, MiB } from "./units.ts";

/** One `tidemark run`: its whole process tree, and the machine around it. Null stands for what was not sampled. */
const RUN = {
  ...stored("runs", "host", "pid", "rank", "command"),
  /** The status as a shell reports it. */
  exit: number("coalesce(128 + signal, exit_code & 255)").orNull,
  ...stored("runs", "signal", "startNs", "endNs"),
  machineBytes: number("memory_bytes"),
  ...stored("runs", "cgroupLimitBytes", "oomKills"),
  /** Where the kills were counted: cgroup or system. */
  oomScope: text().orNull,
  /** The most that the tree's processes held at once, with shared pages counted once. */
  treePeakBytes: number("if(tree_peak_bytes NOTNULL, greatest(tree_peak_bytes, largest_bytes), NULL)").orNull,
  /** How many processes it had then. */
  treePeakProcesses: number().orNull,
  cgroupPeakBytes: number().orNull,
  devShmPeakBytes: number().orNull,
  leastAvailableBytes: number().orNull,
};
export type Run = Result<typeof RUN>;

/**
 * The largest process of a profile's only run. Its pages are counted more often than the tree's, which can miss a short
 * peak. Of several runs, each has only its share of the memory that they all map.
 */
const LARGEST = `(
  SELECT max(resident_bytes) AS largest_bytes
  FROM (SELECT resident_bytes FROM resident UNION ALL SELECT resident_bytes FROM page_counts)
  WHERE (SELECT count(*) FROM runs) = 1)`;

/** In the order in which they started. A rank's own run is the one with its rank, or the one that launched all ranks. */
export function runs({ database, options }: Scope): Promise<Run[]> {
  return database.select(
    typed`SELECT ${RUN} FROM runs LEFT JOIN (
       SELECT run_id, max(tree_bytes) AS tree_peak_bytes, arg_max(process_count, (tree_bytes, time_ns)) AS tree_peak_processes,
         max(cgroup_bytes) AS cgroup_peak_bytes,
         max(dev_shm_bytes) AS dev_shm_peak_bytes, min(available_bytes) AS least_available_bytes
       FROM system GROUP BY run_id) s USING (run_id), ${LARGEST}
     WHERE coalesce(rank = $rank, true) ORDER BY start_ns, run_id`,
    { rank: options.rank ?? null },
  );
}

/** What the whole job held, unless one process is all of it or it is too small to matter. */
export function wholeJob(all: Run[]): string | undefined {
  const bytes = sum(all, (run) => run.treePeakBytes);
  const count = sum(all, (run) => run.treePeakProcesses);
  if (count < 2 || bytes < 32 * MiB) return undefined;
  return all.length === 1
    ? `Whole job: ${formatBytes(bytes)} resident at its peak, in ${formatCount(count)} processes, with shared pages counted once`
    : `Whole job: at most ${formatBytes(bytes)} resident, the sum of the peaks of its ${formatCount(all.length)} runs`;
}

/** How near the job came to its limits. */
export function memoryPressure(run: Run): string {
  const figure = (text: string, bytes: number | null): string[] => (bytes ? [`${text} ${formatBytes(bytes)}`] : []);
  const limit =
    run.cgroupLimitBytes === null
      ? figure("the machine has", run.machineBytes)
      : [
          ...figure("the cgroup's limit is", run.cgroupLimitBytes),
          ...figure("with page cache it used up to", run.cgroupPeakBytes),
        ];
  return [
    ...limit,
    ...figure("the process tree held up to", run.treePeakBytes),
    ...figure("/dev/shm held up to", run.devShmPeakBytes),
    ...figure("available memory fell to", run.leastAvailableBytes),
  ].join("; ");
}
