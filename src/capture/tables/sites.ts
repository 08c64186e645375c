import type { Row, RowSink } from "../../profile/schema.ts";
import type { CaptureRecord } from "../capture-file.ts";
import type { ProcessContext } from "./context.ts";
import { addFlow, bytesAtPeak, type Ledger, liveBytes, noFlow, type Site } from "./ledger.ts";
import type { CaptureStacks } from "./stacks.ts";

const HOST_SPACES: string[] = ["heap", "mmap", "custom"];

/** Adds the rows of `sites`, `failures`, `resizes` and `blocks`. */
export function addSiteRows(process: ProcessContext, ledger: Ledger, stacks: CaptureStacks, sink: RowSink): void {
  const failedCounts = addFailures(process, ledger, sink);
  for (const site of ledger.sites.values()) {
    const { native, python } = site.record;
    const stackId = stacks.stackId(native, python, !HOST_SPACES.includes(site.gauge.key.space));
    sink.add("sites", siteRow(process, site, stackId, failedCounts.get(site) ?? 0));
  }
  addResizes(process, ledger, sink);
  addBlocks(process, ledger, sink);
}

function siteRow(process: ProcessContext, site: Site, stackId: number, failedCount: number): Row<"sites"> {
  const { gauge, record } = site;
  const flow = noFlow();
  let atPeak = 0;
  let ownPeak = 0;
  let minSize = Number.POSITIVE_INFINITY;
  let maxSize = 0;
  let minLifetime = Number.POSITIVE_INFINITY;
  let maxLifetime = 0;
  let totalLifetime = 0;
  let lastTime = record.firstTime;
  for (const tally of site.tallies) {
    addFlow(flow, tally);
    atPeak += bytesAtPeak(tally, gauge);
    ownPeak = Math.max(ownPeak, tally.ownPeak);
    minSize = Math.min(minSize, tally.minSize);
    maxSize = Math.max(maxSize, tally.maxSize);
    minLifetime = Math.min(minLifetime, tally.minLifetime);
    maxLifetime = Math.max(maxLifetime, tally.maxLifetime);
    totalLifetime += tally.totalLifetime;
    lastTime = Math.max(lastTime, tally.lastTime);
  }
  // A kill can come after a count and before the extremes that go with it.
  const hasSizes = minSize <= maxSize;
  const hasLifetimes = minLifetime <= maxLifetime;
  return {
    process_id: process.id,
    space: gauge.key.space,
    device: gauge.key.device,
    site: site.number,
    stack_id: stackId,
    phase: record.phase || null,
    count: flow.count,
    bytes: flow.bytes,
    freed_count: flow.freed_count,
    freed_bytes: flow.freed_bytes,
    at_peak_bytes: atPeak,
    own_peak_bytes: Math.max(Math.min(ownPeak, flow.bytes, gauge.peakBytes), atPeak, liveBytes(flow)),
    own_peak_exact: site.tallies.length <= 1,
    min_size: hasSizes ? minSize : null,
    max_size: hasSizes ? maxSize : null,
    min_lifetime_ns: hasLifetimes ? process.durationOf(minLifetime) : null,
    max_lifetime_ns: hasLifetimes ? process.durationOf(maxLifetime) : null,
    total_lifetime_ns: process.durationOf(totalLifetime),
    first_ns: process.timeOf(record.firstTime),
    last_ns: process.timeOf(lastTime),
    failed_count: failedCount,
  };
}

function addFailures(process: ProcessContext, ledger: Ledger, sink: RowSink): Map<Site, number> {
  const counts = new Map<Site, number>();
  for (const failure of process.capture.all("Failure")) {
    const site = ledger.sites.get(failure.site);
    if (!site || failure.count === 0) continue;
    counts.set(site, failure.count);
    sink.add("failures", {
      process_id: process.id,
      site: site.number,
      count: failure.count,
      first_ns: process.timeOf(failure.firstTime),
      max_bytes: failure.maxBytes,
      live_bytes: Math.max(0, failure.liveBytes),
    });
  }
  return counts;
}

function addResizes(process: ProcessContext, ledger: Ledger, sink: RowSink): void {
  const bySite = new Map<Site, CaptureRecord<"Growth">[]>();
  for (const growth of process.capture.all("Growth")) {
    const site = ledger.sites.get(growth.site);
    if (site) bySite.set(site, [...(bySite.get(site) ?? []), growth]);
  }
  for (const [site, growths] of bySite) {
    const sum = (field: keyof CaptureRecord<"Growth">): number => growths.reduce((total, one) => total + one[field], 0);
    sink.add("resizes", {
      process_id: process.id,
      site: site.number,
      realloc_count: sum("reallocs"),
      realloc_bytes: sum("reallocBytes"),
      moved_count: sum("moves"),
      moved_bytes: sum("movedBytes"),
      copy_count: sum("copies"),
      copied_bytes: sum("copiedBytes"),
      grow_count: sum("grows"),
      small_grow_count: sum("smallGrows"),
      grown_bytes: sum("grownBytes"),
      min_jump_bytes: Math.min(...growths.map((growth) => growth.minJump)),
      max_jump_bytes: Math.max(...growths.map((growth) => growth.maxJump)),
    });
  }
}

function addBlocks(process: ProcessContext, ledger: Ledger, sink: RowSink): void {
  for (const block of process.capture.all("Block")) {
    const site = ledger.sites.get(block.site);
    if (!site) continue;
    sink.add("blocks", {
      process_id: process.id,
      site: site.number,
      thread: block.thread,
      kind: block.kind || null,
      address: block.address,
      bytes: block.bytes,
      stream: block.stream < 0 ? null : block.stream,
      start_ns: process.timeOf(block.start),
      end_ns: block.end === 0 ? null : process.timeOf(block.end),
    });
  }
}
