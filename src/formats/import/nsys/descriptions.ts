/** What an Nsight Systems export says of machines, processes, threads, GPUs and streams. */
import { ID_BITS, STREAM_TYPES, wordOf } from "../../nsys-enums.ts";
import type { TracedProcess } from "../trace/trace.ts";
import { type Fields, int, long, real, size, text } from "../trace/values.ts";
import type { Reading } from "./events.ts";

const PIDS = 2 ** ID_BITS;

const machineOf = (key: unknown): number => Math.floor((long(key) ?? 0) / PIDS);

/** Only of the processes that have events: the file lists all of the machine's. */
export async function readDescriptions({ file, trace }: Reading): Promise<void> {
  const known = (row: Fields): TracedProcess | undefined => trace.processes.get(long(row.process) ?? -1);
  const hosts = new Map<number, string | null>();
  await file.each("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", (row) => {
    trace.epochMs = Math.floor((real(row.utcEpochNs) ?? 0) / 1e6);
  });
  if (file.originNs !== undefined) trace.epochMs = Number(file.originNs / 1_000_000n);
  await file.each("TARGET_INFO_SYSTEM_ENV", "globalVid name value", (row) => {
    if (row.name === "Hostname") hosts.set(machineOf(row.process), text(row.value));
  });
  for (const [key, process] of trace.processes) {
    process.pid = key & (PIDS - 1);
    process.host = hosts.get(machineOf(key)) || process.host;
  }
  await file.each("PROCESSES", "globalPid name", (row) => {
    const process = known(row);
    if (process) process.command = text(row.name) ?? "";
  });
  await file.each("MPI_RANKS", "globalTid rank", (row) => {
    const process = known(row);
    if (process) process.rank = int(row.rank);
  });
  await file.each("ThreadNames", "globalTid nameId", (row) => {
    const thread = known(row)?.threads.get(int(row.tid) ?? -1);
    if (thread) thread.name ||= file.string(row.nameId) ?? "";
  });
  await file.each("TARGET_INFO_CUDA_STREAM", "streamId vmId processId priority flag", (row) => {
    // A priority below zero is stored as 32 bits without a sign.
    const priority = long(row.priority) === null ? null : long(row.priority)! | 0;
    const stream = { device: 0, stream: size(row.streamId) ?? 0, kind: wordOf(STREAM_TYPES, row.flag), priority };
    known({ process: (int(row.vmId) ?? 1) * PIDS + (int(row.processId) ?? 0) })?.add("gpu_streams", stream);
  });
  await readGpus({ file, trace });
}

/** A process numbers the GPUs that it may see, which need not be the machine's numbers. */
async function readGpus({ file, trace }: Pick<Reading, "file" | "trace">): Promise<void> {
  const gpus: Fields[] = [];
  const numberings: Fields[] = [];
  await file.each(
    "TARGET_INFO_GPU",
    "id cuDevice name uuid busLocation totalMemory memoryBandwidth l2CacheSize smCount asyncEngines computeMajor computeMinor",
    (row) => void gpus.push(row),
  );
  await file.each("TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", (row) => void numberings.push(row));
  for (const process of trace.processes.values()) {
    const own = numberings.filter((row) => row.pid === process.pid && row.gpuId !== null);
    for (const gpu of gpus) {
      const device = int(own.length > 0 ? own.find((row) => row.gpuId === gpu.id)?.cudaId : (gpu.cuDevice ?? gpu.id));
      if (device === null) continue;
      process.add("gpu_properties", {
        device,
        name: text(gpu.name),
        uuid: text(gpu.uuid),
        total_bytes: size(gpu.totalMemory),
        compute_capability:
          int(gpu.computeMajor) === null ? null : `${int(gpu.computeMajor)}.${int(gpu.computeMinor) ?? 0}`,
        multiprocessors: int(gpu.smCount),
        copy_engines: int(gpu.asyncEngines),
        l2_bytes: size(gpu.l2CacheSize),
        memory_bytes_per_second: size(gpu.memoryBandwidth),
        pci_address: text(gpu.busLocation),
      });
    }
  }
}
