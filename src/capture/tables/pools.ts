import type { RowSink } from "../../profile/schema.ts";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";
import { addLevelRows } from "./pools/levels.ts";
import { type Pool, poolsOf } from "./pools/pool.ts";
import { findSegments } from "./pools/segments.ts";
import { Training } from "./pools/training.ts";
import type { CaptureStacks } from "./stacks.ts";

/** Adds the rows of frameworks' pools, and of the training that used them. */
export function addPoolRows(process: ProcessContext, counters: Counters, stacks: CaptureStacks, sink: RowSink): void {
  const { capture, id: process_id } = process;
  const byRef = poolsOf(process);
  const { pools, sites } = findSegments(process, byRef, counters, stacks);
  if (pools.length === 0) return;
  for (const [site, owner] of sites) {
    sink.add("pool_sites", { process_id, site, owner, training_phase: null, module_class: null, autograd_node: null });
  }
  const training = new Training(process, counters, stacks);
  training.addRows(byRef, sink);
  for (const pool of pools) {
    for (const segment of pool.segments) sink.add("pool_segments", { ...pool.key, ...segment });
    addLevelRows(process, pool, sink);
  }
  const seen = new Set<number>();
  for (const record of capture.all("PoolSite")) {
    const [site, pool] = [counters.sites.get(record.site), byRef.get(record.pool)];
    if (!site || !pool || seen.has(site.number)) continue;
    seen.add(site.number);
    sink.add("pool_sites", {
      process_id,
      site: site.number,
      owner: pool.key.owner,
      training_phase: training.phaseOf(record.phase),
      module_class: record.moduleClass || null,
      autograd_node: record.autogradNode || null,
    });
  }
  addMoments(process, byRef, counters, sink);
}

/** The failures, and the blocks that were live at them or at the peak. */
function addMoments(
  { capture, timeOf }: ProcessContext,
  pools: Map<number, Pool>,
  counters: Counters,
  sink: RowSink,
): void {
  const moments = new Map([...pools].map(([ref, { record }]) => [ref, [record!.peakTime]]));
  for (const failure of capture.all("PoolFailure")) {
    const [site, pool] = [counters.sites.get(failure.site), pools.get(failure.pool)];
    if (!site || !pool) continue;
    moments.get(failure.pool)!.push(failure.time);
    const time_ns = timeOf(failure.time);
    sink.add("pool_failures", {
      ...pool.key,
      site: site.number,
      time_ns,
      bytes: failure.bytes,
      used_bytes: failure.used,
      reserved_bytes: failure.reserved < 0 ? pool.reservedAt(time_ns) : failure.reserved,
      free_bytes: failure.totalBytes > 0 ? failure.freeBytes : null,
      total_bytes: failure.totalBytes || null,
    });
  }
  for (const { pool: ref, site: siteRef, address, bytes, requested, start, end } of capture.all("PoolBlock")) {
    const [site, pool] = [counters.sites.get(siteRef), pools.get(ref)];
    if (!site || !pool || !moments.get(ref)!.some((time) => start <= time && (end === 0 || time < end))) continue;
    sink.add("pool_blocks", {
      ...pool.key,
      site: site.number,
      address,
      bytes,
      requested_bytes: requested || null,
      start_ns: timeOf(start),
      end_ns: end === 0 ? null : timeOf(end),
    });
  }
}
