import type { RowSink } from "../../profile/schema.ts";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";
import { compiledPlaces, inGraphPool } from "./pools/compiled-code.ts";
import { addLevelRows } from "./pools/levels.ts";
import { poolsOf } from "./pools/pool.ts";
import { findSegments } from "./pools/segments.ts";
import { addTensorRows } from "./pools/tensors.ts";
import { Training } from "./pools/training.ts";
import type { CaptureStacks } from "./stacks.ts";

const OF_SEGMENT = {
  training_phase: null,
  module_class: null,
  module_path: null,
  autograd_node: null,
  compiled_from: null,
  is_cache: null,
  ran_backward: null,
};

/** Adds the rows of frameworks' pools, and of the training that used them. */
export function addPoolRows(process: ProcessContext, counters: Counters, stacks: CaptureStacks, sink: RowSink): void {
  const { capture, id: process_id } = process;
  const byRef = poolsOf(process);
  const { pools, sites } = findSegments(process, byRef, counters, stacks);
  if (pools.length === 0) return;
  for (const [site, owner] of sites) {
    sink.add("pool_sites", { process_id, site, owner, ...OF_SEGMENT });
  }
  const training = new Training(process, counters, stacks);
  training.addRows(byRef, sink);
  const captures = Array.from(capture.all("PoolCapture"), ({ start, end }) => [
    process.timeOf(start),
    end === 0 ? Infinity : process.timeOf(end),
  ]);
  const isCapturing = (timeNs: number): boolean => captures.some(([from, to]) => from! <= timeNs && timeNs <= to!);
  const isForGraphs = inGraphPool(capture);
  for (const pool of pools) {
    for (const { python, ...segment } of pool.segments) {
      const is_private = isCapturing(segment.start_ns) || isForGraphs(python);
      sink.add("pool_segments", { ...pool.key, ...segment, is_private });
    }
    addLevelRows(process, pool, sink);
  }
  const compiledAt = compiledPlaces(capture);
  const seen = new Set<number>();
  for (const record of capture.all("PoolSite")) {
    const [site, pool] = [counters.sites.get(record.site), byRef.get(record.pool)];
    if (!site || !pool || seen.has(site.number)) continue;
    seen.add(site.number);
    const compiled = compiledAt(site.record.python);
    sink.add("pool_sites", {
      process_id,
      site: site.number,
      owner: pool.key.owner,
      training_phase: training.phaseOf(record.phase),
      module_class: compiled?.module?.className ?? (record.moduleClass || null),
      module_path: compiled?.module?.path ?? (record.modulePath || null),
      autograd_node: record.autogradNode || null,
      compiled_from: compiled?.operations ?? null,
      is_cache: record.grows !== 0,
      ran_backward: record.ranBackward !== 0,
    });
  }
  addTensorRows(process, byRef, counters, stacks, sink);
}
