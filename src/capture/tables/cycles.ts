/** The rows of `cycle_checks` and `cycle_blocks`. */
import { max, rollup, sum } from "d3-array";
import type { RowSink } from "../../profile/schema.ts";
import { isMuchGarbage } from "../../profile/tables/scans.ts";
import type { CaptureFile } from "../capture-file.ts";
import type { ProcessContext } from "./context.ts";
import type { Counters } from "./counters.ts";

/** A scan found much garbage, and no check had come near that level while the heap rose. */
function wasMeasuredTooLate(capture: CaptureFile): boolean {
  // What atexit functions release never waited while the program worked.
  const endTime = [...capture.all("Scan")].find(({ cause }) => cause === "before-atexit")?.time ?? Infinity;
  const checks = [...capture.all("CycleCheck")].filter(({ space, time }) => space === "heap" && time <= endTime);
  const garbage = rollup(
    capture.all("CycleBlocks"),
    (rows) => sum(rows, ({ bytes }) => bytes),
    ({ check }) => check,
  );
  const checkedBytes = max(checks, ({ isRising, liveBytes }) => (isRising ? liveBytes : 0))!;
  return checks.some(
    ({ ref, liveBytes }) => isMuchGarbage(garbage.get(ref) ?? 0, liveBytes) && checkedBytes < liveBytes / 2,
  );
}

export function addCycleRows(process: ProcessContext, counters: Counters, sink: RowSink): void {
  const { capture, id: process_id } = process;
  const numbers = new Map<number, number>();
  for (const check of capture.all("CycleCheck")) {
    numbers.set(check.ref, numbers.size + 1);
    sink.add("cycle_checks", {
      process_id,
      cycle_check: numbers.size,
      space: check.space,
      time_ns: process.timeOf(check.time),
      is_rising: check.isRising !== 0,
      live_bytes: check.liveBytes,
      earlier_bytes: check.earlierBytes,
    });
  }
  if (wasMeasuredTooLate(capture)) {
    process.warn(
      "cycles-unjudged",
      "much of a Python process's heap waited for the cycle collector at a scan, but the run was too short to measure " +
        "whether that raised the peak; `run --scan` measures it",
    );
  }
  for (const { check, site: siteRef, cycle, count, bytes } of capture.all("CycleBlocks")) {
    const [cycle_check, site] = [numbers.get(check), counters.siteNumber(siteRef)];
    if (cycle_check && site) sink.add("cycle_blocks", { process_id, cycle_check, site, cycle, count, bytes });
  }
}
