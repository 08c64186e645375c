/** Every warning's code, what it means, and what follows from it. Its message is written where its cause is known. */

interface WarningDescription {
  /** For the manual's list of warnings. */
  meaning: string;
  /** Matches the names of the figures that may be wrong because of it, such as heap.peakBytes. */
  spoils: RegExp;
  /** The run stopped short, so its figures say nothing of a whole one, and `check --accept` refuses the code. */
  isFatal?: true;
  /** It already tells why the process holds memory that no block explains. */
  explainsResident?: true;
  /** Reading the binary that is its `subject` again may put it right. */
  ofSymbols?: true;
}

type Traits = Omit<WarningDescription, "meaning" | "spoils">;

const spoiling =
  (spoils: RegExp) =>
  (meaning: string, traits?: Traits): WarningDescription => ({ meaning, spoils, ...traits });

const gap = spoiling(/^/);
const harmless = spoiling(/$^/);
const findings = spoiling(/^findings/);
const host = spoiling(/^(?:heap|mmap|custom|findings)/);
const timeline = spoiling(/^(?:transfers|kernels|memsets|findings)/);

const FATAL = { isFatal: true } as const;
const RESIDENT = { explainsResident: true } as const;
const SYMBOLS = { ofSymbols: true } as const;

const WARNINGS = {
  // Programs and processes that were not recorded, or not to their end.
  "static-executable": gap("A program is statically linked, so only its resident memory was seen."),
  "setuid-executable": gap("A program is setuid, so only its resident memory was seen."),
  "foreign-executable": gap("A program is for another architecture, such as 32-bit x86."),
  "unfollowed-child": gap("A child of `system` or `popen` started with a cleared environment."),
  "unrecorded-child": gap("A child could not write to the profile."),
  "sandboxed-child": gap("A child started in a sandbox that would stop the collector."),
  "sandbox-kill": gap("The program's sandbox may have killed it for a call of the collector."),
  "nested-run": gap("A `run` or `env` inside the program recorded into another profile."),
  "attach-children": gap("`attach` does not record the program's children."),
  "record-children": gap("`tidemark.record` does not record the program's children."),
  "attach-unpatched": host("Calls through pointers to `malloc` from before the attach were missed."),
  "disk-full-crash": gap("The program died of SIGBUS while the profile's disk was full."),
  "lost-events": gap("A signal handler made more calls than the collector could queue."),
  "notices-unlogged": gap("A process had more warnings than could be kept."),
  "scratch-copy": gap("The profile has only the last copy from `--scratch`."),
  "ranks-missing": gap("Some ranks of the job left no capture."),
  reduced: gap("The Spark job has summed most ranks into one."),
  failed: gap("The program exited with a status other than 0."),
  interrupted: gap("The program died of SIGINT, SIGTERM or SIGHUP."),
  "child-killed": gap("A child died of a signal, or ended unobserved."),
  "running-elsewhere": gap("A process seems to run on another machine, and may have been killed."),
  "not-comparable": gap("Only one of two runs recorded a figure."),
  paused: gap("The program paused the recording.", RESIDENT),
  "recording-stopped": gap("Recording stopped early, and the program went on.", RESIDENT),
  "capture-damaged": gap("A capture is cut short, or holds impossible numbers.", RESIDENT),
  killed: gap("The program crashed or got SIGKILL.", FATAL),
  "supervisor-killed": gap("`tidemark run` itself was killed.", FATAL),
  "job-silent": gap("A job on another machine has written nothing for 3 minutes.", FATAL),
  "nothing-recorded": gap("No process was recorded.", FATAL),
  "cycles-unjudged": findings("There was no time to measure what waited for Python's cycle collector."),
  "installed-code": findings("None of your own code allocated, and findings pass over installed code."),
  "python-names": harmless("A scan could not read all of Python's objects, so holders lack names."),
  "resident-unseen": spoiling(/^resident\./)("A process's pages could not be counted."),
  "leaks-unjudged": spoiling(/\.lost/)("Some processes were not scanned for lost blocks."),
  "different-ranks": spoiling(/(?<!peakBytes)$/)("Two runs have different numbers of ranks."),
  // A service may be checked while it runs, a program may stop its own workers, and a rank may have its own profile.
  "still-running": harmless("The program has not ended yet."),
  "worker-stopped": harmless("A child died of SIGPIPE, or a forked worker of SIGTERM."),
  "ranks-elsewhere": harmless("The profile has one rank, or one node's share, of a larger job."),
  // The figures are those of the time that was asked for.
  attached: harmless("The program had run before the recording began.", RESIDENT),
  // Names and lines are missing.
  "unresolved-frames": harmless("Most lines are offsets, for want of symbols."),
  "stack-too-deep": harmless("The outermost frames of a stack were left out."),
  "cuda-range-names": harmless("NVTX ranges after the first 100,000 names have none."),
  "cuda-no-nvtx": harmless("Another tool took the NVTX ranges."),
  "cuda-library-calls": harmless("Calls of cuBLAS or cuDNN were not seen."),
  "pool-range-names": harmless("A pool had too many NVTX ranges to keep apart."),
  "pool-backward-threads": harmless("Several threads were in `backward()` at once, and the latest was blamed."),
  "numa-no-disassembly": harmless("The machine code could not be listed."),
  "cuda-profiler-refused": harmless("CUPTI refused a call of the program's own profiler."),
  "import-no-lines": harmless("The file names functions, but not the lines that they were at."),
  "names-mangled": harmless("`c++filt` is missing or failed.", SYMBOLS),
  "debug-file-missing": harmless("A `.dwo` or dwz file is absent or from another build.", SYMBOLS),
  "debug-file-mismatch": harmless("A debug file is from another build.", SYMBOLS),
  "debug-data-unreadable": harmless("DWARF data is damaged or past a limit.", SYMBOLS),
  "binary-missing": findings("A binary was gone before its symbols were read.", SYMBOLS),
  "binary-changed": findings("A binary was rebuilt before its symbols were read.", SYMBOLS),
  "binary-unreadable": findings("A binary is damaged or may not be read.", SYMBOLS),
  "unknown-python": findings("This version of Python gets only native stacks."),
  // Lists are cut, and the totals are whole.
  "threads-merged": harmless("Threads after the first 65,535 count as one."),
  "phases-unlogged": harmless("Only the first million changes of phase are listed."),
  "numa-bindings-unlogged": harmless("Only the first 100,000 changes of binding are listed."),
  "numa-rare-merged": harmless("Rare accesses were charged to their file, and not to their instruction."),
  "blocks-unlogged": findings("Only the first million GPU blocks are listed."),
  "training-unlisted": findings("Only the first 200,000 phases of training are listed."),
  "cuda-window": findings("The oldest GPU events were dropped, but count in the totals."),
  "cuda-too-many-objects": findings("Allocations, streams and graph nodes past 256 MiB of records are not listed."),
  // The host's allocators.
  "not-preloaded": host("`LD_PRELOAD` did not name the collector, so the heap was not seen.", RESIDENT),
  "own-allocator": host("The executable has a `malloc` of its own that could not be hooked.", RESIDENT),
  "unseen-library": host("The system did not let Tidemark hook an allocator's library."),
  "unseen-allocator": host("A built-in or second allocator could not be hooked."),
  "arena-reset": host("An allocator dropped blocks without frees, so they still count as live."),
  "managed-heap": host("The objects of Java, JavaScript or Go show only as mappings."),
  "library-heap": harmless("A library's own allocator shows only as resident pages."),
  "own-pool": harmless("The program cuts a function's blocks into smaller ones, whose lines are not known."),
  "unexplained-resident": host("Nothing that was recorded explains much of the resident memory."),
  // The GPU.
  "cuda-untraced": spoiling(/^(?!heap|mmap|custom|resident)/)("Nothing of CUDA was recorded."),
  // Counts are exact, each copy's stack is judged in some rounds, and times are marked as estimates.
  "cuda-thinned": harmless("A fast loop's kernels were all counted, but only some were timed."),
  "cuda-dropped": timeline("CUPTI dropped some GPU work, or it still ran at the exit."),
  "cuda-shared": timeline("The program's own profiler took the GPU's records."),
  "cuda-unflushed": timeline("The last GPU work of a killed or running process is missing."),
  "cuda-limited": timeline("The options limited the timeline to a part of the run."),
  "cuda-filtered": timeline("The options left out some calls or kernels."),
  "cuda-no-activity": timeline("CUPTI refused the records of the GPU's work."),
  "cuda-no-peer-copies": timeline("Copies between GPUs were not recorded beside a CUDA graph that copies."),
  "cuda-no-managed-events": spoiling(/^(?:transfers\.managed|findings)/)(
    "CUPTI refused the records of unified memory.",
  ),
  "pool-unseen": spoiling(/^(?:pool|findings)/)("The blocks inside a framework's pool were not seen."),
  "allocator-model-unreadable": harmless("A model that `probe` saved cannot be read."),
  "access-distorted": spoiling(/timeNs$/)("`--trace kernel-access` distorted all times."),
  "cuda-shared-ids": findings("CUPTI gave many calls one id, so later work lacks its lines."),
  "access-cut-short": findings("The run did not finish, so its live blocks are not judged."),
  "access-filtered": findings("The options left some launches unmeasured."),
  "access-unpatched": findings("Some kernels could not be patched wholly."),
  "access-no-room": findings("The GPU had no room for some counters."),
  "access-unfinished": findings("Some launches failed, or could not be read as they ended."),
  "access-unknown-copy": findings("The memory of some copies is not known."),
  "access-full": findings("Only the first four million blocks, launches and uses were kept."),
  // NUMA.
  "numa-simulated": findings("The nodes were simulated, so findings are predictions."),
  "numa-not-traced": findings("The NUMA collector was not loaded."),
  "numa-not-instrumented": findings("A process could neither run under QEMU nor count by itself."),
  "numa-emulated": spoiling(/timeNs$|^resident\./)(
    "The program ran under QEMU, which distorts times and resident memory.",
    RESIDENT,
  ),
  "numa-illegal-instruction": gap("The program died of an instruction that QEMU may lack."),
  "numa-few-cpus": findings("There were too few CPUs to simulate that many nodes."),
  "numa-no-page-sizes": findings("Before Linux 5.11, a huge page counts as 4 KiB."),
  "numa-thread-on-timer": findings("A thread had no perf events, so its first touches are estimates."),
  "numa-thread-unsampled": findings("A thread could not be sampled."),
  "numa-signal-held": findings("A thread was not sampled while it kept a SIGURG pending."),
  "numa-no-decoder": findings("No access was sampled, since Zydis was not found."),
  "numa-perf-denied": findings("Perf events were denied, so first touches are estimates."),
  "numa-placement-denied": findings("`move_pages` was denied, so the pages' nodes are inferred."),
  "numa-accesses-missed": findings("Some accesses by signal handlers were not counted."),
  "numa-stopped": gap("The program's sandbox ended the sampling."),
  // Other tools' files.
  "import-skipped": gap("Events without a valid time, size or kind were left out."),
  "import-merged": gap("The file mixes several processes, which count as one."),
  "import-diagnostics": gap("The file holds Nsight Systems' own warnings about CUDA."),
  "import-no-history": gap("The snapshot has no history, so the peak was probably higher."),
  "import-partial-history": gap("The snapshot's history lacks some kinds of event."),
  "import-cut-off": gap("The file ends early."),
  "import-interval": gap("The file covers only a part of the run."),
  "import-joint-peak": spoiling(/peakBytes$|^findings/)(
    "MALT's file has one peak for the heap and the mappings together.",
  ),
  // The figures that such a file lacks are null: see analysis/lacking.ts.
  "import-blocks-only": findings("The file has no failed requests, resizes or lost blocks."),
  "import-one-moment": findings("The file is of one moment, without a peak or a history."),
  "import-no-lifetimes": findings("The file has no lifetimes."),
  "import-no-line-history": findings("The file has its lines only for the whole run."),
  "import-live-only": findings("The file has only what was live."),
  "import-allocated-only": findings("The file has only what was allocated."),
  "import-no-counts": findings("The file has bytes, but no numbers of blocks."),
  "import-sampled": findings("The file holds a sample, or does not say."),
  "import-no-symbols": findings("The file's names need a binary that is missing or was rebuilt."),
  "import-no-inlines": findings("The callers of inlined functions need a binary that is missing or was rebuilt."),
  "import-no-stacks": findings("The file lacks some or all stacks."),
  "import-no-addresses": findings("The file's copies have no addresses, which several rules need."),
  "import-no-times": findings("The snapshot has no times."),
  "import-no-timeline": timeline("The file has no CUDA calls, kernels or copies."),
  "import-graphs-whole": timeline("The file lacks the work within CUDA graphs."),
  "import-gpu-only": host("The file tells only of CUDA's memory."),
  "import-no-sizes": spoiling(/^(?:transfers|memsets|findings)/)("Some of the file's copies or memsets have no size."),
  "import-no-allocations": spoiling(/^(?!transfers|kernels|memsets)/)("The file has no allocations."),
  "import-tensors-only": spoiling(/^(?!pool|transfers|kernels|memsets)|leaked/)(
    "The file tells only of PyTorch's tensors.",
  ),
  "import-began-late": spoiling(/^(?!transfers|kernels|memsets).*(?<!peakBytes)$/)(
    "At least 1% of the peak was allocated before the trace began.",
  ),
} satisfies Record<string, WarningDescription>;

export type WarningCode = keyof typeof WARNINGS;
export const WARNING_CODES = Object.keys(WARNINGS) as WarningCode[];

/** A profile may hold a code from a later release. That spoils every figure. */
export function describeWarning(code: string): WarningDescription {
  return Object.hasOwn(WARNINGS, code) ? WARNINGS[code as WarningCode] : gap("A later release gave it.");
}

/** A warning as a profile stores it. `subject` is the path of the binary that it is about. */
export interface StoredWarning {
  code: WarningCode;
  message: string;
  subject?: string;
}
