import type { RowSink } from "../../../profile/schema.ts";
import { deviceOf, type GpuProcess } from "./process.ts";

/** What CUPTI's flags say in each kind of event, by their value. */
const MIGRATION = [null, "user", "coherence", "prefetch", "eviction", "access-counters"];
const ACCESS = [null, "read", "write", "atomic", "prefetch"];
const PROCESSOR = ["gpu", "cpu"];
const CAUSES: Record<string, (string | null)[]> = {
  h2d: MIGRATION,
  d2h: MIGRATION,
  d2d: MIGRATION,
  "gpu-fault": ACCESS,
  thrashing: PROCESSOR,
  throttling: PROCESSOR,
  "remote-map": [null, "coherence", "thrashing", "policy", "out-of-memory", "eviction"],
};

export function addManagedRows(gpu: GpuProcess, sink: RowSink): void {
  for (const event of gpu.capture.all("CudaManagedEvent")) {
    const { kind, address, bytes, count } = event;
    sink.add("gpu_managed_events", {
      process_id: gpu.id,
      kind,
      device: deviceOf(event.device),
      source_device: kind === "d2d" ? event.sourceDevice : null,
      start_ns: gpu.time(event.startNs),
      end_ns: gpu.time(event.endNs),
      address,
      bytes,
      count,
      cause: CAUSES[kind]?.[event.flags] ?? null,
      allocation_id: event.allocation || null,
    });
  }
}
