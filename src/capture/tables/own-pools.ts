/** Warns of a function whose blocks the program cuts into smaller ones, as Tcl's and gawk's allocators do. */
import { basename } from "node:path/posix";
import { greatest, group, rollup, sum } from "d3-array";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";
import type { CaptureStacks } from "./stacks.ts";

const LEAST_BYTES = 8 << 20;
const LEAST_SHARE_OF_PEAK = 1 / 5;
/** A few large arrays have pointers into them too. A pool is refilled often, and for several callers. */
const LEAST_BLOCKS = 64;
const LEAST_POINTERS_PER_BLOCK = 8;
/** Stale pointers land in large arrays in proportion to their size, but far more thinly than a pool's pieces lie. */
const MOST_BYTES_PER_POINTER = 4096;

export function warnOfOwnPools({ capture, warn }: ProcessContext, counters: Counters, stacks: CaptureStacks): void {
  const scans = [...capture.all("Scan")].filter(({ outcome, cause }) => outcome === "complete" && cause !== "pool");
  const scan = greatest(scans, ({ liveBytes }) => liveBytes);
  if (!scan || scan.liveBytes < LEAST_BYTES) return;
  const inner = [...capture.all("InnerPointers")].filter((record) => record.scan === scan.ref);
  const pointersOfSite = rollup(
    inner,
    (same) => sum(same, ({ count }) => count),
    ({ site }) => site,
  );
  const [holders, scanOfHolder] = [capture.index("Holder"), capture.column("Holder", "scan")];
  const { holder, site } = capture.columns("HeldBlocks", { holder: ["holder"], site: ["site"] });
  const held = Array.from(
    capture
      .refs("HeldBlocks")
      .filter((_, at) => pointersOfSite.has(site[at]!) && scanOfHolder[holders.placeOf(holder[at]!)] === scan.ref),
    (ref) => capture.at("HeldBlocks", ref),
  );
  const callerOf = (site: number) => stacks.callerOf(capture.at("Site", site).native);
  const peakBytes = counters.gaugeOfSite.find((gauge) => gauge?.key.space === "heap")?.peakBytes ?? 0;
  for (const [caller, blocks] of group(held, ({ site }) => callerOf(site))) {
    const sites = new Set(blocks.map(({ site }) => site));
    const count = sum(blocks, (each) => each.count);
    const bytes = sum(blocks, (each) => each.bytes);
    const pointers = sum(sites, (site) => pointersOfSite.get(site));
    const isLarge = bytes >= Math.max(LEAST_BYTES, peakBytes * LEAST_SHARE_OF_PEAK);
    const isCutUp = pointers >= Math.max(count * LEAST_POINTERS_PER_BLOCK, bytes / MOST_BYTES_PER_POINTER);
    if (!caller || !isLarge || !isCutUp || count < LEAST_BLOCKS || sites.size < 2) continue;
    const name = caller.function || basename(caller.path);
    warn(
      "own-pool",
      `the program cuts the blocks of ${name} into smaller ones, so each counts for the caller that found that pool empty, whoever uses it now, and for the first holder of any part of it; tidemark.h can report the smaller blocks`,
      name,
    );
  }
}
