import type { RowSink } from "../../../profile/schema.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { kernelId } from "./names.ts";
import { type GpuProcess, wordOf } from "./process.ts";

/** By CUgraphNodeType. */
const NODE_KINDS: Record<number, string> = {
  0: "kernel",
  1: "copy",
  2: "memset",
  3: "host",
  4: "graph",
  5: "empty",
  6: "event-wait",
  7: "event-record",
  10: "allocate",
  11: "free",
};

/** By generation: transfers a second, times the share of the bits that its encoding leaves for data. */
const LANE_BITS_PER_SECOND: Record<number, number> = {
  1: 2.5e9 * 0.8,
  2: 5e9 * 0.8,
  3: (8e9 * 128) / 130,
  4: (16e9 * 128) / 130,
  5: (32e9 * 128) / 130,
  6: (64e9 * 242) / 256,
};

/** Devices, contexts, streams, kernels' names and graphs. */
export function addObjectRows(gpu: GpuProcess, sink: RowSink): void {
  const { capture, id: process_id } = gpu;
  for (const device of capture.all("CudaDevice")) addDevice(process_id, device, sink);
  for (const { context, device, startNs, endNs } of capture.all("CudaContext")) {
    sink.add("gpu_contexts", {
      process_id,
      context,
      device,
      start_ns: gpu.time(startNs),
      end_ns: gpu.timeOrNull(endNs),
    });
  }
  addStreams(gpu, sink);
  for (const symbol of new Set(Array.from(capture.all("CudaKernelCode"), (code) => code.symbol))) {
    sink.add("gpu_kernel_names", { kernel_id: kernelId(symbol), name: gpu.names.get(symbol)!, symbol });
  }
  addGraphs(gpu, sink);
}

export function addDevice(process_id: number, record: CaptureRecord<"CudaDevice">, sink: RowSink): void {
  const { device, name, pcieGeneration, pcieWidth } = record;
  const digits = Buffer.from(record.uuid).toString("hex");
  const uuid = `GPU-${digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}`;
  sink.add("devices", { process_id, device, name, uuid, total_bytes: record.totalBytes });
  sink.add("gpu_properties", {
    process_id,
    device,
    compute_capability: `${record.major}.${record.minor}`,
    multiprocessors: record.multiprocessors,
    copy_engines: record.copyEngines,
    l2_bytes: record.l2Bytes,
    // Graphics memory transfers twice a clock.
    memory_bytes_per_second: (record.memoryKilohertz * 1000 * 2 * record.memoryBusBits) / 8 || null,
    pci_address: record.pciAddress || null,
    pcie_generation: pcieGeneration || null,
    pcie_width: pcieWidth || null,
    link_bytes_per_second: ((LANE_BITS_PER_SECOND[pcieGeneration] ?? 0) * pcieWidth) / 8 || null,
  });
}

/** The driver makes streams of its own, which are left out unless work ran in them. */
function addStreams(gpu: GpuProcess, sink: RowSink): void {
  const contexts = new Map(Array.from(gpu.capture.all("CudaContext"), (each) => [each.context, each]));
  const used = new Set(Array.from(gpu.capture.all("CudaTotal"), ({ stream }) => stream));
  for (const { stream, context, kind, priority, name, startNs, endNs } of gpu.capture.all("CudaStream")) {
    const owner = contexts.get(context);
    if (owner === undefined || (startNs === 0 && kind !== "default" && !used.has(stream))) continue;
    sink.add("gpu_streams", {
      process_id: gpu.id,
      device: owner.device,
      context,
      stream,
      kind: wordOf(kind),
      priority: kind === "unknown" ? null : priority,
      name: name || null,
      start_ns: gpu.time(startNs || owner.startNs),
      end_ns: gpu.timeOrNull(endNs || owner.endNs),
    });
  }
}

function addGraphs(gpu: GpuProcess, sink: RowSink): void {
  for (const graph of gpu.capture.all("CudaGraph")) {
    sink.add("gpu_graphs", {
      process_id: gpu.id,
      graph_id: graph.graph,
      kind: graph.executable ? "executable" : "graph",
      source_graph_id: graph.source || null,
      start_ns: gpu.time(graph.startNs),
      end_ns: gpu.timeOrNull(graph.endNs),
      ...gpu.cause(graph),
    });
  }
  for (const node of gpu.capture.all("CudaNode")) {
    sink.add("gpu_graph_nodes", {
      process_id: gpu.id,
      node_id: node.ref,
      graph_id: node.graph,
      kind: NODE_KINDS[node.type] ?? "other",
      call_name: node.callName,
      ...gpu.cause(node),
    });
  }
}
