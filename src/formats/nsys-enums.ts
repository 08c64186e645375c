/**
 * The numbers of Nsight Systems' SQLite exports: for each, the profile's word, and the name and label in its ENUM
 * table.
 */

export type Member = readonly [word: string | null, name: string, label: string];

const prefixed = (prefix: string, members: Member[]): Member[] =>
  members.map(([word, name, label]) => [word, prefix + name, label]);

/** Not CUPTI's numbers, where 0 is unknown. */
export const MEMORY_KINDS = prefixed("CUDA_MEMOPR_MEMORY_KIND_", [
  ["pageable", "PAGEABLE", "Pageable"],
  ["pinned", "PINNED", "Pinned"],
  ["device", "DEVICE", "Device"],
  ["array", "ARRAY", "Array"],
  ["managed", "MANAGED", "Managed"],
  ["device-variable", "DEVICE_STATIC", "Device Static"],
  ["managed-variable", "MANAGED_STATIC", "Managed Static"],
  [null, "UNKNOWN", "Unknown"],
]);

export const COPY_KINDS = prefixed("CUDA_MEMCPY_KIND_", [
  [null, "UNKNOWN", "Unknown"],
  ["h2d", "HTOD", "Host-to-Device"],
  ["d2h", "DTOH", "Device-to-Host"],
  ["h2d", "HTOA", "Host-to-Array"],
  ["d2h", "ATOH", "Array-to-Host"],
  ["d2d", "ATOA", "Array-to-Array"],
  ["d2d", "ATOD", "Array-to-Device"],
  ["d2d", "DTOA", "Device-to-Array"],
  ["d2d", "DTOD", "Device-to-Device"],
  ["h2h", "HTOH", "Host-to-Host"],
  ["p2p", "PTOP", "Peer-to-Peer"],
  ["h2d", "UVM_HTOD", "Unified Host-to-Device"],
  ["d2h", "UVM_DTOH", "Unified Device-to-Host"],
  ["d2d", "UVM_DTOD", "Unified Device-to-Device"],
]);
/** The kinds of copy from here on are migrations of unified memory. */
export const FIRST_MIGRATION = 11;

export const MIGRATION_CAUSES = prefixed("CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_", [
  [null, "UNKNOWN", "Unknown"],
  ["user", "USER", "User prefetch"],
  ["coherence", "COHERENCE", "Page fault"],
  ["prefetch", "PREFETCH", "Speculative prefetch"],
  ["eviction", "EVICTION", "Eviction"],
  ["access-counters", "ACCESS_COUNTERS", "Access counters"],
]);

export const ACCESS_TYPES = prefixed("CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_", [
  [null, "UNKNOWN", "Unknown"],
  ["read", "READ", "Read"],
  ["write", "WRITE", "Write"],
  ["atomic", "ATOMIC", "Atomic"],
  ["prefetch", "PREFETCH", "Prefetch"],
]);

export const SYNC_TYPES = prefixed("CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_", [
  [null, "UNKNOWN", "Unknown"],
  ["event", "EVENT_SYNCHRONIZE", "Event sync"],
  ["stream-wait", "STREAM_WAIT_EVENT", "Stream wait sync"],
  ["stream", "STREAM_SYNCHRONIZE", "Stream sync"],
  ["device", "CONTEXT_SYNCHRONIZE", "Context sync"],
]);

export const STREAM_TYPES = prefixed("CUPTI_ACTIVITY_STREAM_CREATE_FLAG_", [
  [null, "UNKNOWN", "Unknown stream type"],
  ["blocking", "DEFAULT", "Default stream"],
  ["non-blocking", "NON_BLOCKING", "Non-blocking stream"],
  ["default", "NULL", "Null stream"],
]);

export const MEMORY_OPERATIONS = prefixed("CUDA_DEV_MEM_EVENT_OPR_", [
  ["allocate", "ALLOCATION", "Allocation"],
  ["free", "DEALLOCATION", "Deallocation"],
]);

/** NVTX_EVENTS.eventType. */
export const NVTX_TYPES = { mark: 34, push: 59, start: 60 } as const;
export const NVTX_THREAD_NAME = 39;
export const NVTX_DOMAIN_CREATE = 75;

/** A globalTid holds a machine, a pid and a tid, the last two in this many bits each. A globalPid has a tid of 0. */
export const ID_BITS = 24;

export function wordOf(members: Member[], id: unknown): string | null {
  return typeof id === "number" ? (members[id]?.[0] ?? null) : null;
}
