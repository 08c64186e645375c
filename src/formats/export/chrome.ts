/** Trace-event JSON, for Perfetto and chrome://tracing: counters of memory, lanes of threads and streams, and flows. */
import { byCallId, inScope, ofProcesses, places } from "../../analysis/gpu/scope.ts";
import type { Process } from "../../analysis/processes.ts";
import { type Selection, selected } from "../../analysis/selection.ts";
import { LANES, layOutLanes, SideLanes } from "./chrome-lanes.ts";
import type { Exporter, ExportJob } from "./exporter.ts";
import { noteDroppedEvents } from "./gpu-events.ts";

/** A row of the queries below. Its other columns become the event's `args`. */
interface Row {
  pid: number;
  tid: number;
  name: string;
  start_ns: number;
  end_ns: number | null;
}

interface Work extends Row {
  cat: string;
  lane: string;
  call_ns: number | null;
  call_tid: number | null;
}

export const exporter: Exporter = async function* (job) {
  const { database, profile, processes, originNs } = job.selection;
  await noteDroppedEvents(job);
  const pids = await layOutLanes(job.selection);
  const us = (ns: number): number => (ns - originNs) / 1000;
  let lastId = 0;
  async function* each<R = Row>(sql: string, events: (row: R) => object[]): AsyncIterable<string> {
    for await (const rows of database.stream<R>(sql)) {
      yield rows.flatMap(events).reduce<string>((text, event) => `${text},\n${JSON.stringify(event)}`, "");
    }
  }

  const otherData = { exporter: "tidemark", startedAt: profile.manifest.startedAt };
  yield `{"displayTimeUnit":"ns","otherData":${JSON.stringify(otherData)},"traceEvents":[\n`;
  const names = processes.map((process) => ({
    ph: "M",
    name: "process_name",
    pid: pids.get(process.processId),
    args: { name: labelOf(process, pids) },
  }));
  yield names.map((event) => JSON.stringify(event)).join(",\n");
  yield* each(`FROM ${LANES}`, ({ pid, tid, name }) => [laneName(pid, tid, name)]);
  yield* each(counters(job.selection), ({ pid, name, start_ns, ...args }) => [
    { ph: "C", name, pid, ts: us(start_ns), args },
  ]);
  const slice = (cat: string, { pid, tid, name, start_ns, end_ns, ...details }: Row): object => ({
    ph: "X",
    cat,
    name,
    pid,
    tid,
    ts: us(start_ns),
    dur: (end_ns! - start_ns) / 1000,
    args: known(details),
  });
  for (const [cat, sql] of Object.entries(threadSlices(job))) yield* each(sql, (row) => [slice(cat, row)]);
  const sideLanes = new SideLanes();
  yield* each<Work>(work(job), ({ cat, lane, call_ns, call_tid, ...row }) => {
    const { pid, start_ns } = row;
    const { tid, opened } = sideLanes.place(row.tid, start_ns, row.end_ns!);
    const events = [slice(cat, { ...row, tid })];
    if (opened) events.unshift(laneName(pid, tid, `${lane} (${opened})`));
    if (call_ns === null) return events;
    // Its ends lie a nanosecond within their slices. At the very start, it may be tied to one that ends there.
    const flow = { cat: "launch", name: "launch", id: ++lastId, pid };
    events.push({ ph: "s", ...flow, tid: call_tid, ts: us(call_ns) });
    events.push({ ph: "f", bp: "e", ...flow, tid, ts: us(Math.min(start_ns + 1, row.end_ns!)) });
    return events;
  });
  for (const [cat, sql] of Object.entries(overlappingSlices(job))) {
    yield* each(sql, ({ pid, tid, name, start_ns, end_ns, ...details }) => {
      const [event, ts, args] = [{ cat, name, pid, tid }, us(start_ns), known(details)];
      if (end_ns === start_ns) return [{ ph: "i", s: "t", ...event, ts, args }];
      const id2 = { local: `0x${(++lastId).toString(16)}` };
      return [
        { ph: "b", ...event, id2, ts, args },
        { ph: "e", ...event, id2, ts: us(end_ns!) },
      ];
    });
  }
  yield "\n]}\n";
};

function labelOf({ processId, command, pid, host, rank }: Process, pids: Map<number, number>): string {
  const original = pids.get(processId) === pid ? "" : ` (pid ${pid} on ${host})`;
  return `${rank === null ? "" : `rank ${rank}: `}${command}${original}`;
}

function laneName(pid: number, tid: number, name: string): object {
  return { ph: "M", name: "thread_name", pid, tid, args: { name } };
}

function known(details: object): object {
  return Object.fromEntries(Object.entries(details).filter(([, value]) => value !== null));
}

/** An interval's highest total stands from its start, so that no spike is lost. None begins before its process. */
function counters({ options }: Selection): string {
  return `
    WITH steps AS (
      SELECT process_id, space || coalesce(' on GPU ' || device, '') AS name, time_ns, live_bytes, high_bytes,
        start_ns + (row_number() OVER gauge > 1)::INTEGER AS earliest_ns,
        lag(time_ns, 1, start_ns) OVER gauge AS before_ns, lead(time_ns) OVER gauge IS NULL AS is_last
      FROM ${selected("levels")} JOIN selected_processes USING (process_id)
      WINDOW gauge AS (PARTITION BY process_id, space, device ORDER BY time_ns)
    ), points AS (
      SELECT process_id, name, greatest(least(before_ns, time_ns - 1), earliest_ns) AS time_ns, high_bytes AS bytes FROM steps
      UNION ALL SELECT process_id, name, time_ns, live_bytes FROM steps WHERE is_last
      UNION ALL SELECT process_id, 'reserved by ' || owner || ' on GPU ' || device, time_ns, reserved_bytes
      FROM ${ofProcesses("pool_levels")} WHERE reserved_bytes NOTNULL AND device = ${options.device ?? "device"}
      UNION ALL SELECT process_id, 'resident', time_ns, resident_bytes
      FROM resident r ASOF JOIN selected_processes p ON r.host = p.host AND r.pid = p.pid AND time_ns >= start_ns)
    SELECT pid, name, time_ns AS start_ns, max(bytes) AS bytes FROM points JOIN trace_pids USING (process_id)
    GROUP BY ALL ORDER BY pid, name, time_ns`;
}

const SLICE = "l.pid, l.tid, t.start_ns, coalesce(t.end_ns, greatest(t.start_ns, l.last_ns)) AS end_ns";
const IN_ORDER = "ORDER BY t.start_ns, end_ns DESC";
const onThread = (table: string): string =>
  `${table} t JOIN ${LANES} l ON l.process_id = t.process_id AND l.thread = t.thread`;
const onLane = (table: string, name: string): string =>
  `${table} t JOIN ${LANES} l ON l.process_id = t.process_id AND l.key = ${name}`;

const SOURCE = "p.function, p.file, p.line";
const sources = ({ options }: ExportJob): string => `LEFT JOIN ${places(options.blame)} p ON p.stack_id = t.stack_id`;

/** By category. They nest on their threads' lanes. */
function threadSlices(job: ExportJob): Record<string, string> {
  return {
    "nvtx-range": `SELECT ${SLICE}, t.name, domain FROM ${onThread("nvtx_ranges")} WHERE kind = 'push' ${IN_ORDER}`,
    "library-call": `SELECT ${SLICE}, t.name, library FROM ${onThread("gpu_library_calls")} ${IN_ORDER}`,
    "cuda-call": `SELECT ${SLICE}, t.name, nullif(result, 0) AS error, ${SOURCE}
      FROM ${onThread("gpu_calls")} ${sources(job)} ${IN_ORDER}`,
  };
}

function work(job: ExportJob): string {
  const part = (cat: string, table: string, columns: string, join = ""): string => `
    SELECT '${cat}' AS cat, l.name AS lane, ${SLICE}, ${columns}, t.range, ${SOURCE}, least(c.start_ns + 1, c.end_ns) AS call_ns,
      cl.tid AS call_tid
    FROM ${onLane(inScope(job.selection, table), "t.device || ' ' || t.stream")} ${join} ${sources(job)}
    LEFT JOIN ${byCallId("gpu_calls")} c ON c.process_id = t.process_id AND c.call_id = t.call_id
    LEFT JOIN ${LANES} cl ON cl.process_id = c.process_id AND cl.thread = c.thread`;
  const shape = (name: string): string => `concat_ws(' x ', ${name}_x, ${name}_y, ${name}_z) AS ${name}`;
  const parts = [
    part(
      "gpu-kernel",
      "gpu_kernels",
      `k.name, ${shape("grid")}, ${shape("block")}, registers`,
      "JOIN gpu_kernel_names k USING (kernel_id)",
    ),
    part("gpu-copy", "gpu_copies", `'copy ' || direction AS name, bytes, source_kind AS "from", target_kind AS "to"`),
    part("gpu-memset", "gpu_memsets", "'memset' AS name, bytes"),
  ];
  return `FROM (${parts.join(" UNION ALL BY NAME ")}) ORDER BY start_ns, end_ns DESC`;
}

/** By category. Those that take time become asynchronous events, which may overlap. */
function overlappingSlices({ selection }: ExportJob): Record<string, string> {
  const managed = onLane(inScope(selection, "gpu_managed_events"), "'managed'");
  return {
    phase: `SELECT ${SLICE}, t.name FROM ${onLane("phases", "'phases'")} ${IN_ORDER}`,
    nvtx: `SELECT ${SLICE}, t.name, domain FROM ${onThread("nvtx_ranges")} WHERE kind <> 'push' ${IN_ORDER}`,
    "unified-memory": `SELECT ${SLICE}, 'managed ' || kind AS name, device, bytes, cause, printf('0x%x', address) AS address
      FROM ${managed} ${IN_ORDER}`,
  };
}
