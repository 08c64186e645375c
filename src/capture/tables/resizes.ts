import type { RowSink } from "../../profile/schema.ts";
import type { CaptureRecord } from "../capture-file.ts";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";

/** Adds the rows of `resizes`. A site has a Growth record for each tally that resized. */
export function addResizes(process: ProcessContext, counters: Counters, sink: RowSink): void {
  const bySite = new Map<number, CaptureRecord<"Growth">>();
  for (const growth of process.capture.all("Growth")) {
    const site = counters.siteNumber(growth.site);
    const known = bySite.get(site);
    if (known) addGrowth(known, growth);
    else if (site) bySite.set(site, growth);
  }
  for (const [site, total] of bySite) {
    sink.add("resizes", {
      process_id: process.id,
      site,
      realloc_count: total.reallocs,
      realloc_bytes: total.reallocBytes,
      moved_count: total.moves,
      moved_bytes: total.movedBytes,
      copy_count: total.copies,
      copied_bytes: total.copiedBytes,
      grow_count: total.grows,
      small_grow_count: total.smallGrows,
      grown_bytes: total.grownBytes,
      min_jump_bytes: total.minJump,
      max_jump_bytes: total.maxJump,
    });
  }
}

const GROWTH_SUMS = [
  "reallocs",
  "reallocBytes",
  "moves",
  "movedBytes",
  "copies",
  "copiedBytes",
  "grows",
  "smallGrows",
  "grownBytes",
] as const;

function addGrowth(total: CaptureRecord<"Growth">, growth: CaptureRecord<"Growth">): void {
  for (const field of GROWTH_SUMS) total[field] += growth[field];
  total.minJump = Math.min(total.minJump, growth.minJump);
  total.maxJump = Math.max(total.maxJump, growth.maxJump);
}
