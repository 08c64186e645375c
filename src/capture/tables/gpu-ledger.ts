import { driverName, LINKS, type Link, UNKNOWN } from "../../allocator-model/model.ts";
import { modelText, savedModel } from "../../allocator-model/store.ts";
import type { RowSink } from "../../profile/schema.ts";
import { deviceOf, type GpuProcess } from "./cuda/process.ts";

/** Adds the driver's samples and refusals, and each card's saved model, so that the profile needs none where it is read. */
export function addGpuLedgerRows(gpu: GpuProcess, sink: RowSink): void {
  const { capture, context, id: process_id, recording } = gpu;
  for (const { device, time, usedBytes, cause, name, call, listed, ownBytes, otherBytes } of capture.all("CudaUsage")) {
    sink.add("gpu_usage", {
      process_id,
      device,
      time_ns: context.timeOf(time),
      used_bytes: usedBytes,
      cause: cause === "none" ? null : cause,
      call_name: name || null,
      call_id: call || null,
      own_bytes: listed ? ownBytes : null,
      other_bytes: listed ? otherBytes : null,
    });
  }

  for (const { device, time, name, origin } of capture.all("CudaRefusedCall")) {
    const { stack_id } = gpu.origin(origin);
    sink.add("gpu_refused_calls", {
      process_id,
      device: deviceOf(device),
      time_ns: context.timeOf(time),
      name,
      stack_id,
    });
  }

  const cards = new Map(Array.from(capture.all("CudaDevice"), ({ device, name }) => [device, name]));
  for (const { device, version } of capture.all("CudaDriver")) {
    const card = cards.get(device);
    if (card === undefined) continue;
    const driver = driverName(version, recording.driverVersion);
    const model = savedModel(card, driver, (message) => context.warn("allocator-model-unreadable", message));
    sink.add("gpu_drivers", { process_id, device, driver, allocator_model: model ? modelText(model) : null });
    for (const [link, bytes_per_second] of Object.entries(model?.bytesPerSecond ?? {})) {
      if (bytes_per_second === UNKNOWN) continue;
      const { direction, hostKind } = LINKS[link as Link];
      sink.add("gpu_bandwidths", { process_id, device, direction, host_kind: hostKind, bytes_per_second });
    }
  }
}
