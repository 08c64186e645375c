import type { Trace } from "../trace/trace.ts";

export function warnOfGaps(trace: Trace, hasPython: boolean, processCount: number): void {
  const hasAllocations = trace.has("memory_events");
  trace.warnOf({
    "import-tensors-only":
      hasAllocations &&
      "The file tells only of PyTorch's tensors, while it was profiling: not of other memory, nor of leaks.",
    "import-no-allocations":
      !hasAllocations && "The file has no allocations. Pass profile_memory=True to torch.profiler.profile.",
    "import-no-lines":
      hasPython && "The file gives the line where each Python function begins, not the line that it was at.",
    "import-no-stacks":
      !hasPython && "The file names operators, not your code. Pass with_stack=True to torch.profiler.profile.",
    "import-no-timeline":
      !trace.contents.timeline &&
      "The file has no kernels or copies. Add ProfilerActivity.CUDA to the profiler's activities.",
    "import-merged":
      processCount > 1 && "The file mixes several processes, which count here as one. Import each rank's own trace.",
  });
  trace.warnOfCopies();
}
