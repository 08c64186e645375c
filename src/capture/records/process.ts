import { array, chars, enumeration } from "../record-type.ts";

/** The allocator calls that are counted per thread. */
export const CALLS = [
  "malloc",
  "calloc",
  "realloc",
  "aligned",
  "new",
  "free",
  "delete",
  "mmap",
  "munmap",
  "mremap",
] as const;
export const call = enumeration("Call", CALLS);

export const processRecords = {
  /** The first record of every capture: who writes it. */
  Writer: {
    role: enumeration("Role", ["program", "supervisor", "census"]),
    /** Set when recording stopped early. `stopErrno` says why; 0 means that the file reached the format's limit. */
    stopped: "u8",
    stopErrno: "u16",
    pid: "u32",
    parentPid: "u32",
    /** With the boot and the pid namespace, the kernel's start time tells whether this pid is still this process. */
    kernelStartTime: "u64",
    pidNamespace: "u64",
    bootId: chars(40),
    host: chars(72),
    /** When the capture began: CLOCK_REALTIME in two parts, and CLOCK_MONOTONIC. */
    startSeconds: "u64",
    startNanoseconds: "u64",
    startMonotonicNs: "u64",
    /** The file's bytes in use, and the collector's private memory: both are resident, and not the program's. */
    fileBytes: "u64",
    privateBytes: "u64",
    /** In a copy made from a scratch folder while the process ran: when, and who will replace it, if anyone. */
    copiedNs: "u64",
    copierStartTime: "u64",
    copierPid: "u32",
    /** Beyond these the file is a hole, which is very long in a process that has confined itself. */
    claimedBytes: "u64",
    /** Of the file, once the collector has given way to the program. */
    unmappedBytes: "u64",
    /** The kernel's highest resident size, as it was before the latest scan. */
    highWaterBytes: "u64",
    /** Where the memory of a scan has pushed that mark. Up to there, it says nothing of the program. */
    scanMarkBytes: "u64",
    /** The address of the process's ScanRequest, and how many requests it has begun, ended, and answered with a scan. */
    scanRequest: "u64",
    requestsBegun: "u32",
    requestsEnded: "u32",
    requestsServed: "u32",
    /** See collectors/core/counters/resident_peak.h. The supervisor sets `censusDueBytes` while it answers requests. */
    censusesAsked: "u32",
    censusesDone: "u32",
    censusDueBytes: "u64",
    censusDirectory: "u64",
    /** See collectors/heap/library_heaps.h. `residentRises` changes when pages may have appeared. */
    runningTally: "u32",
    residentRises: "u32",
    ownersDueBytes: "u64",
    /** A forked child that ends after so many page faults first has its copies of its parent's pages counted. */
    censusDueFaults: "u64",
    wantsLastCensus: "u32",
    /** Odd while a scan holds memory of its own, which is not the program's. */
    scanEdges: "u32",
    /** The process ran before it was recorded. For `lease`, see collectors/core/attach_request.h. */
    isAttached: "u8",
    /** The supervisor found no page in the heaps of libraries. See collectors/heap/library_heaps.h. */
    areHeapsUnused: "u8",
    lease: "u32",
  },

  /** One image of a process: exec starts another capture. Times in its records are ticks since the start. */
  Process: {
    rank: "i32",
    /** The arguments, each ended by a NUL. */
    command: "bytes",
    executable: "text",
    workingFolder: "text",
    /** The module that malloc is forwarded to. */
    allocator: "text",
    ending: enumeration("Ending", ["unknown", "exit", "exec", "detached"]),
    forked: "u8",
    exitCode: "i32",
    sampleBytes: "u64",
    /** The latest reading of both clocks, [ticks, ns], which gives the length of a tick. */
    clock: array("u64", 2),
    /** History is kept for every multiple of 2^historyShift ticks. */
    historyShift: "u32",
    peakThreads: "u32",
    lostEvents: "u64",
    /** Forked children that could not open a capture. */
    unrecordedChildren: "u32",
    /** It called exit or _exit itself, rather than return from main. */
    calledExit: "u8",
    /** As `historyShift`, for the counters in CoarsePage. */
    coarseShift: "u32",
    /** Its CPU time when it exited, or 0. */
    cpuNs: "u64",
    /** Whether a sample of its blocks is watched for page faults. */
    countsFaults: "u8",
    pageBytes: "u32",
    /** The kernel's figures for the process, after the latest such block that was faulted in. */
    faults: "u64",
    systemNs: "u64",
    /** The collector's own page faults, as [pages, ns]. Huge pages count as the ordinary ones that they cover. */
    smallPageProbes: array("u64", 2),
    hugePageProbes: array("u64", 2),
    /** The mean distance between samples of Python's small objects, once it has one. */
    objectSampleBytes: "u64",
    /** A thread has timed only a sample of its small heap blocks. */
    samplesLifetimes: "u8",
  },

  Thread: {
    /** Its number in the process, from 1. */
    index: "u32",
    tid: "u32",
    name: chars(16),
    /** The Node of its deepest stack: of those that allocated, or of all if `stackExact`. */
    deepestStack: "ref",
    stackExact: "u8",
    stackBytes: "u64",
    start: "u64",
    end: "u64",
    /** An estimate: a sample of calls is timed, each weighted by the calls it stands for. */
    allocatorTicks: "i64",
    calls: array("u64", CALLS.length),
    /** Its counters are `stackBytes` and `deepestStack` under the first, then `allocatorTicks` and `calls`. */
    stackStamp: "u32",
    stamp: "u32",
    /** The part of `allocatorTicks` that is for blocks of 128 KiB or more. */
    largeCallTicks: "i64",
  },

  /** The threads that a site started. The unjoined ones have ended, and their stacks keep `residentBytes` in all. */
  ThreadStarts: { site: "ref", startedCount: "u64", unjoinedCount: "u64", residentBytes: "u64", stackBytes: "u64" },

  /** How a child ended, as its parent or the supervisor saw it. `status` is wait()'s. */
  ChildEnd: { pid: "u32", status: "i32", monotonicNs: "u64" },

  /** Something the collector could not see. `code` is the warning's code, and `detail` fills in its message. */
  Notice: { code: "text", detail: "text" },

  /** From `time` on, the process is in the phase `name`. */
  Phase: { name: "text", time: "u64" },

  /** See collectors/core/counters/span.h. */
  Span: { name: "text", start: "u64", end: "u64" },
  /** What a site's blocks of that span held at the peak of its gauge, at that of the host's spaces, and at the end. */
  SpanSite: { span: "ref", site: "ref", isOfHost: "u8", atPeak: "i64", atHostPeak: "i64", left: "i64" },
} as const;
