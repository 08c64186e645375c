import type { Scope } from "./selection.ts";
import { formatBytes } from "./units.ts";

/** One `tidemark run`: its whole process tree, and the machine around it. Null stands for what was not sampled. */
export interface Run {
  host: string;
  pid: number;
  rank: number | null;
  command: string;
  /** The status as a shell reports it. */
  exit: number | null;
  signal: number | null;
  startNs: number;
  endNs: number;
  machineBytes: number;
  cgroupLimitBytes: number | null;
  oomKills: number | null;
  /** Where the kills were counted: cgroup or system. */
  oomScope: string | null;
  /** The most that the tree's processes held at once, with shared pages counted once. */
  treePeakBytes: number | null;
  cgroupPeakBytes: number | null;
  devShmPeakBytes: number | null;
  leastAvailableBytes: number | null;
}

/** In the order in which they started. A rank's own run is the one with its rank, or the one that launched all ranks. */
export function runs({ database, options }: Scope): Promise<Run[]> {
  return database.rows(
    `SELECT host, pid, rank, command, coalesce(128 + signal, exit_code & 255) AS exit, signal, start_ns AS "startNs",
       end_ns AS "endNs", memory_bytes AS "machineBytes", cgroup_limit_bytes AS "cgroupLimitBytes",
       oom_kills AS "oomKills", oom_scope AS "oomScope", s.* EXCLUDE (run_id)
     FROM runs LEFT JOIN (
       SELECT run_id, max(tree_bytes) AS "treePeakBytes", max(cgroup_bytes) AS "cgroupPeakBytes",
         max(dev_shm_bytes) AS "devShmPeakBytes", min(available_bytes) AS "leastAvailableBytes"
       FROM system GROUP BY run_id) s USING (run_id)
     WHERE coalesce(rank = $rank, true) ORDER BY start_ns, run_id`,
    { rank: options.rank ?? null },
  );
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
