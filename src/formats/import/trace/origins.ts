/**
 * Finds the ranges and functions that each call and allocation was made in, by walking each thread's events in order.
 */

import type { DuckDBDataChunk } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { memoize } from "../../../memoize.ts";
import type { Database } from "../../../profile/database.ts";
import type { TableWriter } from "../../../profile/table-writer.ts";
import type { Code } from "./code.ts";
import { workOnDisk } from "./engine.ts";

interface Frame {
  id: number;
  caller: Frame | null;
  /** Only the stacks that something was made in become rows. */
  stackId: number | null;
}

/** A range within others. Millions of events share a few, so they refer to it by id. */
interface Path {
  id: number;
  name: string;
  /** With the names of those around it. */
  text: string;
  depth: number;
}

interface Scope {
  endNs: number;
  frame: Frame | null;
  path: Path | null;
}

const OUTSIDE: Scope = { endNs: Number.POSITIVE_INFINITY, frame: null, path: null };
/** Ranges that are pushed and never popped would nest without end. */
const DEEPEST_RANGE = 32;
/** torch.autograd.profiler.emit_nvtx numbers every range, which would make each a group of its own. */
const SERIAL_NUMBER = /, (?:op_id|seq|stashed seq) = \d+/g;

const EVENT = 0;
const FRAME = 1;
const ALLOCATOR = 2;
const PUSHED_RANGE = 3;
const OTHER_RANGE = 4;

/** A thread's events in order, each scope before what it holds. `label` is the name of a range. */
const EVENTS = `
  SELECT process_id::DOUBLE, thread::DOUBLE, sequence::DOUBLE, start_ns::DOUBLE, coalesce(end_ns::DOUBLE, 'inf'),
    role::DOUBLE, coalesce(frame_id, 0)::DOUBLE, coalesce(root_frame_id, frame_id, 0)::DOUBLE, label
  FROM (
    SELECT process_id, thread, sequence, start_ns, end_ns, frame_id, root_frame_id,
      if(domain <> '', domain || ':' || name, name) AS label,
      CASE kind WHEN 'frame' THEN ${FRAME} WHEN 'allocator' THEN ${ALLOCATOR} WHEN 'push' THEN ${PUSHED_RANGE}
        ELSE ${OTHER_RANGE} END AS role
    FROM read_scopes
    UNION ALL BY NAME SELECT process_id, thread, sequence, start_ns, end_ns, ${EVENT} AS role FROM read_gpu_calls
    UNION ALL BY NAME SELECT process_id, thread, sequence, time_ns AS start_ns, time_ns AS end_ns, ${EVENT} AS role
    FROM read_memory_events WHERE thread IS NOT NULL
  ) WHERE (SELECT count(*) FROM read_scopes) > 0
  ORDER BY process_id, thread, start_ns, end_ns DESC NULLS FIRST, role = ${EVENT}, sequence`;

/** Fills the tables `origins`, of events and ranges by their sequence, and `paths`. */
export async function findOrigins(database: Database, code: Code): Promise<void> {
  const origins = await database.createTable(
    "origins",
    { sequence: "long", stack_id: "long?", path_id: "long?" },
    "shared",
  );
  const paths = await database.createTable("paths", { path_id: "long", name: "text", range: "text" }, "shared");
  const reader = await database.connect();
  const rangeStack = memoize((name: string) => code.standIn(`[in ${name}]`));
  const pathWithin = pathFinder(paths);
  let open: Scope[] = [];
  let [lastProcess, lastThread] = [-1, -1];
  try {
    // Once rows have come, there is no second try.
    await workOnDisk(reader);
    for await (const chunk of reader.chunks(EVENTS)) {
      const [processes, threads, sequences, starts, ends, roles, frames, rootFrames] = doublesOf(chunk, 8);
      const labels = chunk.getColumnVector(8);
      for (let row = 0; row < roles!.length; row++) {
        if (processes![row] !== lastProcess || threads![row] !== lastThread) open = [OUTSIDE];
        lastProcess = processes![row]!;
        lastThread = threads![row]!;
        const endNs = ends![row]!;
        const role = roles![row]!;
        let around = open.at(-1)!;
        // Where clocks are coarse, what takes no time at the very end of a scope is still within it.
        for (; around.endNs <= starts![row]! && around.endNs < endNs; around = open.at(-1)!) open.pop();
        const { frame, path } = around;
        if (role === EVENT) {
          const stack_id = stackOf(frame, code) ?? (path && rangeStack(path.name));
          if (stack_id !== null) origins.add({ sequence: sequences![row]!, stack_id, path_id: path?.id ?? null });
        } else if (role >= PUSHED_RANGE) {
          const inner = pathWithin(path, (labels.getItem(row) as string).replace(SERIAL_NUMBER, ""));
          origins.add({ sequence: sequences![row]!, stack_id: null, path_id: inner.id });
          if (role === PUSHED_RANGE && inner.depth <= DEEPEST_RANGE) open.push({ endNs, frame, path: inner });
        } else if (role === FRAME || !frame) {
          const id = (frame ? frames : rootFrames)![row]!;
          open.push({ endNs, frame: { id, caller: frame, stackId: null }, path });
        }
      }
    }
  } finally {
    reader.close();
    origins.close();
    paths.close();
  }
}

function doublesOf({ chunk, rowCount }: DuckDBDataChunk, columnCount: number): Float64Array[] {
  return Array.from({ length: columnCount }, (_, column) => {
    const values = new Float64Array(rowCount);
    const bytes = duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, column), values.byteLength);
    new Uint8Array(values.buffer).set(bytes);
    return values;
  });
}

/** A path that has been forgotten gets another row. */
function pathFinder(paths: TableWriter): (around: Path | null, name: string) => Path {
  let outer: Path | null = null;
  const find = memoize((key: string): Path => {
    const name = key.slice(key.indexOf(" ") + 1);
    const text = outer ? `${outer.text} > ${name}` : name;
    paths.add({ path_id: paths.rowCount + 1, name, range: text });
    return { id: paths.rowCount, name, text, depth: (outer?.depth ?? 0) + 1 };
  });
  return (around, name) => {
    outer = around;
    return find(`${around?.id ?? 0} ${name}`);
  };
}

function stackOf(innermost: Frame | null, code: Code): number | null {
  const unnamed: Frame[] = [];
  for (let frame = innermost; frame && frame.stackId === null; frame = frame.caller) unnamed.push(frame);
  for (const frame of unnamed.reverse()) frame.stackId = code.stack(frame.caller?.stackId ?? null, frame.id);
  return innermost?.stackId ?? null;
}
