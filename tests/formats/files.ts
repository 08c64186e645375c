/** Small files of other tools, built from their formats' descriptions by writers that are not ours. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { openProfile } from "../../src/capture/finish/open-profile.ts";
import { importFile } from "../../src/formats/import/import-file.ts";
import { quiet } from "../profile/stored.ts";
import { output, scratch, TIDEMARK } from "../support/index.ts";

export const MiB = 1 << 20;

export function saved(contents: string | Uint8Array, name = "trace"): string {
  const path = join(scratch(), name);
  writeFileSync(path, contents);
  return path;
}

/** The new profile's folder. */
export async function imported(file: string, engineBytes?: number): Promise<string> {
  const profile = join(scratch(), "imported.tidemark");
  await importFile(file, profile, false, quiet, engineBytes);
  return profile;
}

/** The rows of each query, as arrays. */
export async function ask(folder: string, ...queries: string[]): Promise<unknown[][][]> {
  const profile = await openProfile(folder, quiet);
  try {
    const answers = [];
    for (const sql of queries) answers.push((await profile.database.rows(sql)).map(Object.values));
    return answers;
  } finally {
    profile.close();
  }
}

export const WARNINGS = "SELECT code FROM warnings ORDER BY 1";

/** The new file's path. */
export function exported(profile: string, format: string, ...flags: string[]): string {
  const path = join(scratch(), `out.${format}`);
  output([TIDEMARK, "export", profile, "--format", format, "-o", path, ...flags]);
  return path;
}

const EPOCH_US = 1_700_000_000_000_000;

/** An event of the program's main thread. Times are microseconds since the trace began. */
export function span(cat: string, name: string, at: number, dur: number, args: object = {}, tid: unknown = 41) {
  return { ph: "X", cat, name, pid: 41, tid, ts: EPOCH_US + at, dur, args };
}

export function onGpu(cat: string, name: string, at: number, dur: number, args: object) {
  return { ...span(cat, name, at, dur, { device: 1, context: 1, stream: 7, ...args }, 7), pid: 1 };
}

export function memory(at: number, Addr: number, Bytes: number, total?: number, more: object = {}) {
  const args = { "Device Type": 1, "Device Id": 1, Addr, Bytes, "Total Allocated": total, ...more };
  return { ph: "i", cat: "cpu_instant_event", s: "t", name: "[memory]", pid: 41, tid: 41, ts: EPOCH_US + at, args };
}

/** A step that begins with 10 MiB live, of which it frees 2. Events are grouped by kind, as PyTorch writes them. */
export const KINETO = {
  schemaVersion: 1,
  deviceProperties: [0, 1].map((id) => ({ id, name: `Card ${id}`, totalGlobalMem: 1024 * MiB, computeMajor: 9 })),
  distributedInfo: { rank: 3 },
  traceEvents: [
    span("cpu_op", "aten::linear", 100, 100),
    span("cpu_op", "aten::addmm", 110, 80),
    span("cpu_op", "aten::empty", 110, 10),
    span("cpu_op", "aten::to", 300, 100),
    span("user_annotation", 'step "é,[1]"', 0, 1000),
    span("user_annotation", "forward", 90, 200),
    span("python_function", "train.py(12): step", 80, 500),
    span("python_function", "torch/nn/modules/linear.py(113): forward", 95, 150),
    memory(115, 0x1000, 4 * MiB, 14 * MiB, { "Total Reserved": 20 * MiB }),
    memory(310, 0x2000, 8 * MiB, 22 * MiB, { "Total Reserved": 40 * MiB }),
    memory(600, 0x3000, -2 * MiB, 20 * MiB, { "Total Reserved": 40 * MiB }),
    memory(700, 0x1000, -4 * MiB, 16 * MiB, { "Total Reserved": 40 * MiB }),
    { ...memory(800, 0, 900 * MiB, 16 * MiB, { "Total Reserved": 40 * MiB }), name: "[OutOfMemory]" },
    span("cuda_runtime", "cudaLaunchKernel", 150, 5, { correlation: 1 }),
    span("cuda_runtime", "cudaMemcpyAsync", 320, 30, { correlation: 2 }),
    span("cuda_runtime", "cudaMemset", 900, 5, { correlation: 3 }),
    span("cuda_runtime", "cudaDeviceSynchronize", 950, 20, { correlation: 4 }),
    onGpu("kernel", "void gemm<float>(float*)", 160, 25.5, { correlation: 1, grid: [4, 2, 1], block: [128, 1, 1] }),
    onGpu("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 325, 20, { correlation: 2, bytes: 3000 }),
    onGpu("gpu_memset", "Memset (Device)", 905, 2, { correlation: 3, bytes: 64 }),
    { ph: "M", name: "process_name", pid: 41, tid: 0, args: { name: "python3" } },
    { ph: "M", name: "thread_name", pid: 41, tid: 41, args: { name: "main" } },
  ],
};

/** Pickles the value of a Python expression, which may use these helpers. */
export function pickled(expression: string, protocol = 4): string {
  const path = join(scratch(), "snapshot");
  const script = `
import pickle, os
MiB = 1 << 20
def frame(name, filename, line=0): return dict(name=name, filename=filename, line=line)
RECORDER = [frame("torch::unwind::unwind()", "??"), frame("at::empty(long)", "??"),
            frame("forward", "/v/site-packages/torch/nn/linear.py", 9)]
def at(line): return RECORDER + [frame("step", "/home/u/train.py", line)]
def event(action, us, addr, size, frames=(), **more):
    return dict(action=action, time_us=1700000000000000 + us, addr=addr, size=size, stream=0, frames=frames or [], **more)
def block(address, size, state="active_allocated", frames=()):
    return dict(address=address, size=size, requested_size=size, state=state, frames=frames or [])
def segment(device, address, total_size, *blocks, **more):
    return dict(device=device, address=address, total_size=total_size, stream=0, blocks=list(blocks), frames=[], **more)
pickle.dump(${expression}, open(${JSON.stringify(path)}, "wb"), ${protocol})`;
  output(["python3", "-c", script]);
  return path;
}

/** On the second GPU: weights of 8 MiB, and 1 MiB that is freed, are older than the history. */
export const SNAPSHOT = `dict(
  segments=[segment(1, 64 * MiB, 20 * MiB, block(64 * MiB, 8 * MiB, frames=at(5)), block(72 * MiB, 1024, frames=at(30)),
                    block(73 * MiB, 11 * MiB, "inactive"), segment_pool_id=(0, 0))],
  device_traces=[[], [
    event("alloc", 0, 72 * MiB, 1000, at(30)),
    event("segment_alloc", 10, 128 * MiB, 32 * MiB, at(20)),
    event("alloc", 11, 128 * MiB, 30 * MiB, at(20)),
    event("oom", 20, 0, 500 * MiB, at(21), device_free=3 * MiB),
    event("free_requested", 30, 128 * MiB, 30 * MiB), event("free_completed", 31, 128 * MiB, 30 * MiB),
    event("free_requested", 40, 80 * MiB, MiB), event("free_completed", 40, 80 * MiB, MiB),
    event("segment_free", 50, 128 * MiB, 32 * MiB), event("snapshot", 60, 0, 0)]],
  allocator_settings=dict(max_split_size=-1, threshold=0.5, expandable=False, more=None))`;

export function database(sql: string, pragmas = ""): string {
  const path = join(scratch(), "report");
  output(["sqlite3", "-bail", path], { input: `${pragmas}; BEGIN; ${sql}; COMMIT;` });
  return path;
}

/** Of the machine 0x7f01, whose ids exceed what a double holds. */
export const globalId = (pid: number, tid = 0) => (0x7f01n << 48n) | (BigInt(pid) << 24n) | BigInt(tid);
const [A, B, THREAD_A, THREAD_B] = [globalId(500), globalId(501), globalId(500, 505), globalId(501, 501)];

/** Two processes whose correlation ids overlap. */
export const NSYS = `
  CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
  INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'cudaMemcpy_v3020'), (3, 'cudaMalloc_v3020'),
    (4, 'scale(float*)'), (5, '_Z5scalePf'), (6, 'cuLaunchKernel'), (7, 'upload'), (8, 'main'), (9, '/home/u/app'),
    (10, '/opt/nsys/libToolsInjection64.so'), (11, 'solve'), (12, 'worker'), (13, 'cudaStreamSynchronize_v3020');
  CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs INTEGER);
  INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1700000000123456789);
  CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
  INSERT INTO PROCESSES VALUES (${A}, 500, './app'), (${B}, 501, './other'), (${globalId(1)}, 1, 'init');
  CREATE TABLE ThreadNames (nameId INTEGER, priority INTEGER, globalTid INTEGER);
  INSERT INTO ThreadNames VALUES (12, 20, ${THREAD_A});
  CREATE TABLE TARGET_INFO_GPU (vmId INTEGER, id INTEGER, name TEXT, totalMemory INTEGER);
  INSERT INTO TARGET_INFO_GPU VALUES (0, 0, 'First', 1000), (0, 1, 'Second', 2000);
  CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId INTEGER, cudaId INTEGER, pid INTEGER);
  INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 500), (0, 1, 501);
  CREATE TABLE TARGET_INFO_CUDA_STREAM (streamId INTEGER, vmId INTEGER, processId INTEGER, priority INTEGER, flag INTEGER);
  INSERT INTO TARGET_INFO_CUDA_STREAM VALUES (7, ${0x7f01}, 500, 4294967291, 3);
  CREATE TABLE CUDA_CALLCHAINS (id INTEGER, symbol INTEGER, module INTEGER, unresolved INTEGER, originalIP INTEGER,
    stackDepth INTEGER, PRIMARY KEY (id, stackDepth));
  INSERT INTO CUDA_CALLCHAINS VALUES (1, 8, 10, 1, 99, 0), (1, 7, 9, 0, 0, 1), (1, 8, 9, 0, 0, 2), (2, 8, 9, 0, 0, 0);
  CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER,
    correlationId INTEGER, nameId INTEGER, returnValue INTEGER, callchainId INTEGER);
  INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (100, 200, 0, ${THREAD_A}, 1, 3, 0, 1), (300, 900, 0, ${THREAD_A}, 2, 2, 0, 1),
    (1000, 1100, 0, ${THREAD_A}, 3, 1, 0, NULL), (1010, 1090, 1, ${THREAD_A}, 3, 6, 0, 2),
    (1200, 2100, 0, ${THREAD_A}, 4, 13, 0, NULL), (1000, 1050, 0, ${THREAD_B}, 2, 1, 0, NULL);
  CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
    correlationId INTEGER, globalPid INTEGER, demangledName INTEGER, mangledName INTEGER, gridX INTEGER, ofNextYear TEXT);
  INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1100, 2000, 0, 7, 3, ${A}, 4, 5, 64, ''), (1100, 1150, 1, 7, 2, ${B}, 4, 5, 8, '');
  CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
    correlationId INTEGER, globalPid INTEGER, bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER,
    migrationCause INTEGER, virtualAddress INTEGER);
  INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (400, 800, 0, 7, 2, ${A}, 5000000000, 1, 0, 2, NULL, NULL),
    (1200, 1300, 0, 0, NULL, ${A}, 4096, 11, 7, 7, 2, ${3 * MiB + 4096}), (2200, 2250, 0, 0, NULL, ${A}, 8192, 12, 7, 7, 2, ${3 * MiB});
  CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
    correlationId INTEGER, globalPid INTEGER, syncType INTEGER, eventId INTEGER);
  INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (1210, 2090, 0, 7, 4, ${A}, 3, 4294967295);
  CREATE TABLE CUDA_UM_GPU_PAGE_FAULT_EVENTS (start INTEGER, end INTEGER, globalPid INTEGER, deviceId INTEGER,
    address INTEGER, numberOfPageFaults INTEGER, faultAccessType INTEGER);
  INSERT INTO CUDA_UM_GPU_PAGE_FAULT_EVENTS VALUES (1150, 1200, ${A}, 0, ${3 * MiB}, 5, 2);
  CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start INTEGER, globalPid INTEGER, deviceId INTEGER, address INTEGER,
    bytes INTEGER, memKind INTEGER, memoryOperationType INTEGER, name TEXT, correlationId INTEGER);
  INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (50, ${A}, 0, 64, 16, 5, 0, 'table', NULL),
    (150, ${A}, 0, 4096, 700, 2, 0, NULL, 1), (160, ${A}, 0, 8192, 300, 2, 0, NULL, NULL),
    (170, ${A}, 0, ${MiB}, ${4 * MiB}, 4, 0, NULL, NULL), (180, ${A}, 0, 512, 40, 1, 0, NULL, NULL),
    (2300, ${A}, 0, 4096, 700, 2, 1, NULL, NULL);
  CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, text TEXT, globalTid INTEGER, textId INTEGER,
    domainId INTEGER);
  INSERT INTO NVTX_EVENTS VALUES (10, NULL, 75, 'solver', ${THREAD_A}, NULL, 1), (250, 2200, 59, NULL, ${THREAD_A}, 11, 1),
    (950, 1150, 59, 'aten::mul, op_id = 31', ${THREAD_A}, NULL, 0), (1160, NULL, 34, 'done', ${THREAD_A}, NULL, 0),
    (900, NULL, 59, 'for ever', ${THREAD_B}, NULL, 0)`;
