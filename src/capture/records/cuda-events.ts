import { enumeration } from "../record-type.ts";

/** In CUPTI's order. */
export const memoryKind = enumeration("CudaMemoryKind", [
  "unknown",
  "pageable",
  "pinned",
  "device",
  "array",
  "managed",
  "deviceVariable",
  "managedVariable",
]);

const cause = { origin: "ref", call: "u64", libraryCall: "u32" } as const;
const work = { ...cause, node: "ref", startNs: "u64", endNs: "u64", context: "u32", stream: "u32" } as const;

/** The memory that a copy or memset covers. An array has no address. */
const operands = {
  source: "u64",
  target: "u64",
  width: "u64",
  height: "u32",
  depth: "u32",
  sourcePitch: "u64",
  targetPitch: "u64",
  sourceSlicePitch: "u64",
  targetSlicePitch: "u64",
} as const;

/**
 * The timeline's events. They lie in slots of one size, which the rolling window reuses for events of any kind, so no
 * record may point to one, and their order in the file means nothing.
 */
export const cudaEventRecords = {
  /** A call that patterns leave out is not `listed`, and is kept only for its role. */
  CudaCall: {
    ...cause,
    name: "text",
    startNs: "u64",
    endNs: "u64",
    thread: "u32",
    result: "i32",
    device: "i32",
    stream: "u32",
    /** An event's handle, or the id of an executable graph. */
    object: "u64",
    role: enumeration("CudaRole", [
      "none",
      "work",
      "graphLaunch",
      "device",
      "stream",
      "event",
      "eventRecord",
      "streamWait",
    ]),
    driver: "u8",
    listed: "u8",
  },
  CudaLibraryCall: { origin: "ref", id: "u32", thread: "u32", startNs: "u64", endNs: "u64" },

  /** `index` counts the copies of one call. */
  CudaOperands: { index: "u32", call: "u64", ...operands },
  /** A node's operands in one executable graph, from `call` on. Without a node, all are unknown. Not in the window. */
  CudaNodeOperands: { node: "ref", call: "u64", ...operands, graph: "u32" },
  CudaHash: { index: "u32", call: "u64", hash: "u64" },
  CudaRefusedCopy: {
    ...cause,
    result: "i32",
    timeNs: "u64",
    source: "u64",
    target: "u64",
    sourceBytes: "u64",
    targetBytes: "u64",
  },

  CudaKernel: {
    ...work,
    code: "ref",
    dynamicSharedBytes: "u32",
    gridX: "u32",
    gridY: "u32",
    gridZ: "u32",
    blockX: "u16",
    blockY: "u16",
    blockZ: "u16",
    device: "u16",
  },
  /** `count` copies of a batch that the GPU timed as one. */
  CudaCopy: {
    ...work,
    bytes: "u64",
    count: "u32",
    graph: "u32",
    direction: "text",
    device: "u16",
    sourceDevice: "u16",
    targetDevice: "u16",
    sourceKind: memoryKind,
    targetKind: memoryKind,
    isAsync: "u8",
  },
  CudaMemset: {
    ...work,
    bytes: "u64",
    value: "u32",
    graph: "u32",
    device: "u16",
    targetKind: memoryKind,
    isAsync: "u8",
  },

  /** `flags` is CUPTI's, whose meaning depends on the kind. */
  CudaManagedEvent: {
    kind: "text",
    startNs: "u64",
    endNs: "u64",
    address: "u64",
    bytes: "u64",
    count: "u32",
    flags: "u32",
    device: "i32",
    sourceDevice: "i32",
    allocation: "ref",
  },
  CudaPoolLevel: {
    device: "i32",
    pool: "u64",
    timeNs: "u64",
    call: "u64",
    reservedBytes: "u64",
    usedBytes: "u64",
    releaseThreshold: "u64",
    change: enumeration("CudaPoolChange", ["create", "destroy", "trim", "allocate", "free"]),
  },
  /** `endNs` is 0 while it is open. */
  CudaRange: {
    path: "ref",
    startNs: "u64",
    endNs: "u64",
    thread: "u32",
    kind: enumeration("CudaRangeKind", ["push", "start", "mark"]),
  },
} as const;
