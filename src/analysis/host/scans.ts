/** Which processes were not scanned for lost blocks up to their end, and why. */
import { group, sum } from "d3-array";
import { HOST_SPACES } from "../../profile/spaces.ts";
import { EARLY_CAUSES, HOST_SCANS, type SCAN_OUTCOMES } from "../../profile/tables/scans.ts";
import { number, text, typed } from "../../profile/typed-sql.ts";
import { hasCode } from "../../profile/warning-rows.ts";
import type { Process } from "../processes.ts";
import type { Selection } from "../selection.ts";
import type { Gauge } from "../totals.ts";
import { counted, formatBytes, formatDuration, MiB } from "../units.ts";
import { tornDown } from "./teardown.ts";

type Outcome = (typeof SCAN_OUTCOMES)[number];

export const REASONS = {
  running: "the program is still running; `tidemark scan` judges it now",
  killed: "SIGKILL leaves no time for a scan; run `tidemark scan` before the kill",
  vanished: "no exit was seen, as after SIGKILL, which leaves no time for a scan; run `tidemark scan` before the end",
  sampled: "a scan needs every block, and --sample records only some",
  imported: "an imported trace has no scan",
  go: "Go ends a process without telling the C library; run `tidemark scan` before the end",
  "own-allocator": "a scan needs every block, and the program's own malloc could not be hooked",
  "no-scan":
    "there was no scan, as under --no-scan or QEMU, after recording has stopped or the program's own handler of a fatal signal, or in a profile of an earlier version",
  "unrecorded-memory":
    "much is held only by memory that was not recorded, such as a parent's or a GPU driver's, where an old pointer can hide a leak",
  "earlier-memory": "much is held only by memory from before the attach, where an old pointer can hide a leak",
  teardown:
    "the program unmapped a heap of its own as it ended, so what that held counts as lost; run `tidemark scan` before the end",
  "detach-time":
    "the scan at the detach was cut short, to keep the pause brief; `--scan`, or `scan=True` in Python, lets it finish",
  "out-of-time": "the scan was cut short at 2 s or a tenth of the run; `run --scan` lets it finish",
  crashed: "the scan failed, which did not affect the program or the other figures",
  "no-memory": "there was no room left for the scan",
  "threads-running": "a thread could not be stopped",
  "no-ptrace": "ptrace is denied, as after a change of user, so its threads can be stopped only as it ends",
  forbidden: "the program's sandbox or its limit on processes does not allow a scan",
  "no-proc": "the scan could not read the process's own files in /proc",
} satisfies Record<string, string> & Record<Exclude<Outcome, "complete">, string>;

export interface Unjudged {
  reason: keyof typeof REASONS;
  processCount: number;
  /** What those processes never freed. */
  liveBytes: number;
  message: string;
}

const LAST_SCAN = {
  processId: number(),
  cause: text("arg_max(cause, scan)"),
  outcome: text<Outcome>("arg_max(outcome, scan)"),
  judgedNs: number("max(time_ns) FILTER (outcome = 'complete')").orNull,
};
/** The processes whose last scan took the allocator's memory for a root, and reached much of the user's through it. */
const IN_DOUBT = `FROM (
  SELECT process_id, scan, live_bytes, is_lower_bound FROM ${HOST_SCANS} WHERE outcome = 'complete'
  QUALIFY scan = max(scan) OVER (PARTITION BY process_id)) c
  JOIN holders h USING (process_id, scan) JOIN held_blocks b USING (process_id, holder)
  JOIN selected_sites s USING (process_id, site)
  WHERE is_lower_bound AND h.kind = 'mapping' AND s.space = 'heap' AND is_judged AND NOT in_setup
  GROUP BY process_id HAVING sum(b.bytes) >= greatest(${MiB}, max(c.live_bytes) / 10)`;
const IN_PART = ["unrecorded-memory", "earlier-memory"];

function reasonOf({ ending, signal, sampleBytes }: Process, isGo: boolean, hasOwnMalloc: boolean): Unjudged["reason"] {
  if (ending === "imported") return "imported";
  if (hasOwnMalloc) return "own-allocator";
  if (sampleBytes !== null) return "sampled";
  if (isGo && ending === "exit") return "go";
  if (ending === "unknown") return "vanished";
  return ending === "running" ? "running" : signal === 9 ? "killed" : "no-scan";
}

export async function unjudgedProcesses(selection: Selection, gauges: Gauge[]): Promise<Unjudged[]> {
  const { database, processes, originNs, hasJudgedCode } = selection;
  const scans = await database.select(typed`SELECT ${LAST_SCAN} FROM ${HOST_SCANS} s GROUP BY process_id`);
  const lastScans = new Map(scans.map((scan) => [scan.processId, scan]));
  const warned = async (condition: string) =>
    new Set(await database.values(number("process_id"), `FROM warnings WHERE ${condition}`));
  const inGo = await warned(`${hasCode("managed-heap")} AND subject = 'Go'`);
  const attached = await warned(hasCode("attached"));
  const withOwnMalloc = await warned(hasCode("own-allocator"));
  const afterTeardown = new Set(await tornDown(selection));
  const inDoubt = new Set(hasJudgedCode ? await database.values(number("process_id"), IN_DOUBT) : []);
  const gaugesOf = group(gauges, ({ processId }) => processId);
  // An exec frees everything.
  const ends = processes.filter(({ ending }) => ending !== "exec");
  const found = ends.flatMap((process) => {
    const counts = ({ space }: Gauge): boolean => HOST_SPACES.includes(space) || process.ending === "imported";
    const liveBytes = sum(gaugesOf.get(process.processId)?.filter(counts) ?? [], (gauge) => gauge.leakedBytes);
    const { cause = "", outcome = "complete", judgedNs = null } = lastScans.get(process.processId) ?? {};
    if (liveBytes === 0) return [];
    if (outcome === "complete" && judgedNs !== null && !EARLY_CAUSES.includes(cause)) {
      if (afterTeardown.has(process.processId)) return { reason: "teardown" as const, liveBytes, judgedNs: null };
      const reason: Unjudged["reason"] = attached.has(process.processId) ? "earlier-memory" : "unrecorded-memory";
      return inDoubt.has(process.processId) ? { reason, liveBytes, judgedNs: null } : [];
    }
    if (cause === "detach" && outcome === "out-of-time") return { reason: "detach-time" as const, liveBytes, judgedNs };
    return {
      reason:
        outcome === "complete"
          ? reasonOf(process, inGo.has(process.processId), withOwnMalloc.has(process.processId))
          : outcome,
      liveBytes,
      judgedNs,
    };
  });
  return Array.from(
    group(found, ({ reason }) => reason),
    ([reason, members]) => {
      const liveBytes = sum(members, (member) => member.liveBytes);
      const judgedNs = Math.min(...members.map((member) => member.judgedNs ?? -Infinity));
      const when = Number.isFinite(judgedNs) ? ` after ${formatDuration(judgedNs - originNs)}` : "";
      const where =
        members.length < ends.length
          ? ` in ${counted(members.length, "process", "processes")} with ${formatBytes(liveBytes)} live`
          : "";
      return {
        reason,
        processCount: members.length,
        liveBytes,
        message: `Leaks were not judged${IN_PART.includes(reason) ? " in full" : when}${where}: ${REASONS[reason]}.`,
      };
    },
  );
}
