import { ofProcesses } from "../../analysis/gpu/scope.ts";
import { counted } from "../../analysis/units.ts";
import type { ExportJob } from "./exporter.ts";

/** A file of events cannot hold the totals of those that the rolling window dropped. */
export async function noteDroppedEvents({ selection, note }: ExportJob): Promise<void> {
  const [dropped] = await selection.database.rows<{ count: number }>(
    `SELECT coalesce(sum(evicted_count), 0) AS count FROM ${ofProcesses("gpu_recordings")}`,
  );
  if (dropped!.count === 0) return;
  note(
    `It lacks the ${counted(dropped!.count, "event")} that --cuda-window dropped, so its sums are below the report's.`,
  );
}
