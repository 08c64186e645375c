/** What threads, resizes and sizes did in each step of the run. */
import type { RowSink } from "../../profile/schema.ts";
import { CALLS } from "../records/process.ts";
import type { ProcessContext } from "./context.ts";
import { addChange, type Changes, type CounterHistory } from "./counter-history.ts";
import type { Counters } from "./counters.ts";
import type { GaugeFlows } from "./history.ts";
import { twoTo } from "./powers.ts";
import type { CaptureStacks } from "./stacks.ts";

const FIRST_THREAD = 1;
const STACK_COUNTERS = 2;
/** The history names this many of a gauge's sizes, the most used. The others count for their classes. */
const NAMED_SIZES = 100;

function within<Key, Value>(map: Map<Key, Map<number, Value>>, key: Key): Map<number, Value> {
  return map.get(key) ?? map.set(key, new Map()).get(key)!;
}

interface Activity {
  process: ProcessContext;
  counters: Counters;
  stacks: CaptureStacks;
  flows: GaugeFlows;
  history: CounterHistory;
  coarseHistory: CounterHistory;
}

export function addActivityRows(activity: Activity, sink: RowSink): void {
  for (const add of [addThreadHistory, addCallHistory, addResizeHistory, addSizeHistory, addLifetimeHistory])
    add(activity, sink);
}

/** Adds the rows of `thread_history`. The first thread did what the others leave of `flows`. */
function addThreadHistory({ process, counters, flows, history }: Activity, sink: RowSink): void {
  // A capture without stamps would give everything to the first thread.
  if (![...process.capture.all("Thread")].some(({ stamp }) => stamp !== 0)) return;
  const shares = new Map<number, Map<number, Changes>>();
  for (const { ref, gauge, thread, stamp, allocated, freed } of process.capture.all("ThreadShare"))
    history.changesOf(ref, stamp, [...allocated, ...freed], within(within(shares, gauge), thread));
  for (const [ref, gauge] of counters.gauges) {
    const { process_id, space, device } = gauge.key;
    const threads = within(shares, ref);
    const rest = within(flows, gauge);
    for (const changes of threads.values())
      for (const [step, row] of changes)
        for (const [index, change] of row.entries()) addChange(rest, step, row.length, index, -change);
    for (const [thread, changes] of threads.set(FIRST_THREAD, rest)) {
      for (const [step, row] of changes) {
        const [count = 0, bytes = 0, freed_count = 0, freed_bytes = 0] = row;
        if (row.some(Boolean))
          sink.add("thread_history", {
            process_id,
            space,
            device,
            thread,
            time_ns: history.endOf(step),
            count,
            bytes,
            freed_count,
            freed_bytes,
          });
      }
    }
  }
}

/** Adds the rows of `thread_call_history` and `stack_history`. */
function addCallHistory({ process, stacks, history }: Activity, sink: RowSink): void {
  const { id: process_id } = process;
  for (const record of process.capture.all("Thread")) {
    const { ref, index: thread } = record;
    const values = [record.allocatorTicks, ...record.calls];
    history.changesOf(ref + STACK_COUNTERS, record.stamp, values).forEach((row, step) => {
      const time_ns = history.endOf(step);
      let allocator_ns = process.durationOf(row[0]!);
      for (let call = 0; call + 1 < row.length; call++) {
        const count = row[call + 1]!;
        if (count === 0) continue;
        sink.add("thread_call_history", { process_id, thread, time_ns, function: CALLS[call]!, count, allocator_ns });
        allocator_ns = 0;
      }
    });
    let [stack_bytes, node] = [0, 0];
    const descents = history.changesOf(ref, record.stackStamp, [record.stackBytes, record.deepestStack]);
    for (const [step, change] of [...descents].sort(([a], [b]) => a - b)) {
      stack_bytes += change[0]!;
      node += change[1]!;
      for (const [frame_id, bytes] of stacks.frameBytes(node))
        sink.add("stack_history", { process_id, thread, time_ns: history.endOf(step), stack_bytes, frame_id, bytes });
    }
  }
}

/** Adds the rows of `resize_history`. */
function addResizeHistory({ process, counters, history }: Activity, sink: RowSink): void {
  const bySite = new Map<number, Changes>();
  for (const growth of process.capture.all("Growth")) {
    const { reallocs, movedBytes, copies, copiedBytes, grows, smallGrows, grownBytes } = growth;
    const site = counters.siteNumber(growth.site);
    const values = [reallocs, movedBytes, copies, copiedBytes, grows, smallGrows, grownBytes];
    if (site) history.changesOf(growth.ref, growth.stamp, values, within(bySite, site));
  }
  for (const [site, changes] of bySite) {
    for (const [step, row] of changes) {
      sink.add("resize_history", {
        process_id: process.id,
        site,
        time_ns: history.endOf(step),
        realloc_count: row[0]!,
        moved_bytes: row[1]!,
        copy_count: row[2]!,
        copied_bytes: row[3]!,
        grow_count: row[4]!,
        small_grow_count: row[5]!,
        grown_bytes: row[6]!,
      });
    }
  }
}

const classOf = (size: number): number =>
  size === 0 ? 0 : twoTo(size < 2 ** 32 ? 31 - Math.clz32(size) : 63 - Math.clz32(size / 2 ** 32));

/** Adds the rows of `size_history`. */
function addSizeHistory({ process, counters, coarseHistory: history }: Activity, sink: RowSink): void {
  const records = [...process.capture.all("SizeCount")];
  for (const [ref, { key }] of counters.gauges) {
    const { process_id, space, device } = key;
    const own = records.filter(({ gauge }) => gauge === ref);
    const totals = new Map<number, number>();
    for (const { size, count, rounded } of own) if (!rounded) totals.set(size, (totals.get(size) ?? 0) + count);
    const named = new Set(
      [...totals]
        .sort((a, b) => b[1] - a[1])
        .slice(0, NAMED_SIZES)
        .map(([size]) => size),
    );
    const [bySize, byClass] = [new Map<number, Changes>(), new Map<number, Changes>()];
    for (const { ref, stamp, size, count, rounded } of own) {
      const changes = !rounded && named.has(size) ? within(bySize, size) : within(byClass, classOf(size));
      history.follow(ref, stamp, count, (step, change) => {
        addChange(changes, step, 2, 0, change);
        addChange(changes, step, 2, 1, change * size);
      });
    }
    for (const sizes of [bySize, byClass]) {
      for (const [each, changes] of sizes) {
        const [min_size, size] = [classOf(each), sizes === bySize ? each : null];
        changes.forEach((row, step) => {
          const count = row[0]!;
          const bytes = row[1]!;
          const { start_ns, end_ns } = history.spanOf(step);
          sink.add("size_history", { process_id, space, device, min_size, size, start_ns, end_ns, count, bytes });
        });
      }
    }
  }
}

/** Adds the rows of `lifetime_history`. */
function addLifetimeHistory({ process, counters, coarseHistory: history }: Activity, sink: RowSink): void {
  const byGauge = new Map<number, Map<number, Map<number, Changes>>>();
  for (const { ref, gauge, stamp, sizeBits, byLifetime } of process.capture.all("SizeClass")) {
    byLifetime.forEach((count, bits) => {
      if (count === 0) return;
      const changes = within(within(within(byGauge, gauge), sizeBits), bits);
      history.follow(ref + bits, stamp, count, (step, change) => addChange(changes, step, 1, 0, change));
    });
  }
  for (const [ref, { key }] of counters.gauges) {
    const { process_id, space, device } = key;
    within(byGauge, ref).forEach((byLifetime, sizeBits) => {
      const min_size = Math.floor(twoTo(sizeBits - 1));
      byLifetime.forEach((changes, bits) => {
        const min_lifetime_ns = bits === 0 ? 0 : process.durationOf(twoTo(bits));
        changes.forEach((row, step) => {
          const { start_ns, end_ns } = history.spanOf(step);
          const count = row[0]!;
          if (count !== 0)
            sink.add("lifetime_history", {
              process_id,
              space,
              device,
              min_size,
              min_lifetime_ns,
              start_ns,
              end_ns,
              count,
            });
        });
      });
    });
  }
}
