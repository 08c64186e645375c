/**
 * Finds the ranges and functions that each call and allocation was made in, by walking each thread's events in order.
 */
import type { Database } from "../../../profile/database.ts";
import { TABLES } from "../../../profile/schema.ts";
import { type Code, remembering } from "./code.ts";

interface Event {
  process_id: number;
  thread: number;
  sequence: number;
  start_ns: number;
  end_ns: number | null;
  /** A scope's, or null for a call or an allocation. */
  kind: string | null;
  name: string | null;
  domain: string | null;
  frame_id: number | null;
  root_frame_id: number | null;
}

interface Frame {
  id: number;
  caller: Frame | null;
  /** Only the stacks that something was made in become rows. */
  stackId: number | null;
}

interface Scope {
  endNs: number;
  frame: Frame | null;
  range: string | null;
  rangeName: string | null;
  rangeDepth: number;
}

const OUTSIDE: Scope = { endNs: Number.POSITIVE_INFINITY, frame: null, range: null, rangeName: null, rangeDepth: 0 };
/** Ranges that are pushed and never popped would nest without end. */
const DEEPEST_RANGE = 32;
/** torch.autograd.profiler.emit_nvtx numbers every range, which would make each a group of its own. */
const SERIAL_NUMBER = /, (?:op_id|seq|stashed seq) = \d+/g;

const EVENTS = `
  SELECT process_id::DOUBLE AS process_id, thread, sequence::DOUBLE AS sequence, start_ns::DOUBLE AS start_ns,
    end_ns::DOUBLE AS end_ns, kind, name, domain, frame_id::DOUBLE AS frame_id,
    root_frame_id::DOUBLE AS root_frame_id
  FROM (
    FROM read_scopes
    UNION ALL BY NAME SELECT process_id, thread, sequence, start_ns, end_ns FROM read_gpu_calls
    UNION ALL BY NAME SELECT process_id, thread, sequence, time_ns AS start_ns, time_ns AS end_ns
    FROM read_memory_events WHERE thread IS NOT NULL
  ) SEMI JOIN (SELECT DISTINCT process_id, thread FROM read_scopes) USING (process_id, thread)
  ORDER BY process_id, thread, start_ns, end_ns DESC NULLS FIRST, kind IS NULL, sequence`;

/** Fills the tables `origins`, by process and sequence, and `ranges`, which is `nvtx_ranges`. */
export async function findOrigins(database: Database, code: Code): Promise<void> {
  const columns = { process_id: "long", sequence: "long", stack_id: "long?", range: "text?" } as const;
  const origins = await database.createTable("origins", columns, "shared");
  const ranges = await database.createTable("ranges", { ...TABLES.nvtx_ranges, total_name: "text" }, "shared");
  const reader = await database.connect();
  const rangeStack = remembering((name: string) => code.standIn(`[in ${name}]`));
  let open: Scope[] = [];
  let last: Event | undefined;
  try {
    for await (const events of reader.stream<Event>(EVENTS)) {
      for (const event of events) {
        const { process_id, thread, sequence, kind, start_ns } = event;
        if (process_id !== last?.process_id || thread !== last.thread) open = [OUTSIDE];
        last = event;
        const endNs = event.end_ns ?? Number.POSITIVE_INFINITY;
        // Where clocks are coarse, what takes no time at the very end of a scope is still within it.
        while (open.at(-1)!.endNs <= start_ns && open.at(-1)!.endNs < endNs) open.pop();
        const around = open.at(-1)!;
        if (kind === null) {
          const stack_id =
            stackOf(around.frame, code) ?? (around.rangeName === null ? null : rangeStack(around.rangeName));
          origins.add({ process_id, sequence, stack_id, range: around.range });
        } else if (event.frame_id !== null) {
          if (kind === "allocator" && around.frame) continue;
          const id = around.frame ? event.frame_id : (event.root_frame_id ?? event.frame_id);
          open.push({ ...around, endNs, frame: { id, caller: around.frame, stackId: null } });
        } else {
          const name = (event.domain ? `${event.domain}:` : "") + event.name!.replace(SERIAL_NUMBER, "");
          const range = around.range === null ? name : `${around.range} > ${name}`;
          ranges.add({ ...event, range, total_name: name });
          if (kind !== "push" || around.rangeDepth === DEEPEST_RANGE) continue;
          open.push({ endNs, frame: around.frame, range, rangeName: name, rangeDepth: around.rangeDepth + 1 });
        }
      }
    }
  } finally {
    reader.close();
    origins.close();
    ranges.close();
  }
}

function stackOf(innermost: Frame | null, code: Code): number | null {
  const unnamed: Frame[] = [];
  for (let frame = innermost; frame && frame.stackId === null; frame = frame.caller) unnamed.push(frame);
  for (const frame of unnamed.reverse()) frame.stackId = code.stack(frame.caller?.stackId ?? null, frame.id);
  return innermost?.stackId ?? null;
}
