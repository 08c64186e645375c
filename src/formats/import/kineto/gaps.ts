import type { Trace } from "../trace/trace.ts";

export function warnOfGaps(trace: Trace, hasPython: boolean, processCount: number): void {
  if (trace.has("memory_events")) {
    trace.warn(
      "import-tensors-only",
      "The file tells only of PyTorch's tensors, while it was profiling: not of other memory, nor of leaks.",
    );
  } else {
    trace.warn(
      "import-no-allocations",
      "The file has no allocations. Pass profile_memory=True to torch.profiler.profile.",
    );
  }
  if (hasPython) {
    trace.warn(
      "import-no-lines",
      "The file gives the line where each Python function begins, not the line that it was at.",
    );
  } else {
    trace.warn(
      "import-no-stacks",
      "The file names operators, not your code. Pass with_stack=True to torch.profiler.profile.",
    );
  }
  if (!trace.contents.timeline) {
    trace.warn(
      "import-no-timeline",
      "The file has no kernels or copies. Add ProfilerActivity.CUDA to the profiler's activities.",
    );
  }
  if (processCount > 1) {
    trace.warn(
      "import-merged",
      "The file mixes several processes, which count here as one. Import each rank's own trace.",
    );
  }
  trace.warnOfCopies();
}
