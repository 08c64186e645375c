import { sum } from "d3-array";
import { counted, formatCount } from "../../../analysis/units.ts";
import type { Trace } from "../trace/trace.ts";
import type { Allocator } from "./allocator.ts";

const REMEDY = "Call torch.cuda.memory._record_memory_history() as the program starts, with its default options.";

export function warnOfGaps(trace: Trace, allocators: Allocator[], has: { times: boolean; frames: boolean }): void {
  const total = (count: keyof Allocator["blocks"]["counts"]): number =>
    sum(allocators, ({ blocks }) => blocks.counts[count]);
  trace.warn(
    "import-tensors-only",
    "The file tells only of PyTorch's allocator, as far back as its history goes: not of kernels, copies or leaks.",
  );
  if (!allocators.some(({ hasHistory }) => hasHistory)) {
    trace.warn(
      "import-no-history",
      `The file holds one moment and no history, so the peak was probably higher. ${REMEDY}`,
    );
  } else if (!has.times) {
    trace.warn("import-no-times", "The file has no times, so its events are shown a microsecond apart.");
  }

  const lacks = [
    allocators.some(({ blocks }) => blocks.lacksAllocations) &&
      "allocations, so the pool shows only its last moment, and its peak was probably higher",
    total("withoutFree") > 0 &&
      "frees, so each block counts until its memory is used again, and the pool's peak was probably lower",
    allocators.some(({ segmentsAgree }) => !segmentsAgree) &&
      "events of segments, so what was reserved is right only at the end",
  ].filter(Boolean);
  if (lacks.length > 0) {
    trace.warn(
      "import-partial-history",
      `The history lacks ${lacks.join(". It also lacks ")}. Leave skip_actions out.`,
    );
  }

  if (!has.frames) trace.warn("import-no-stacks", `The file has no stacks. ${REMEDY}`);
  else if (total("withoutStack") > 0) {
    const share = `${formatCount(total("withoutStack"))} of its ${counted(total("allocated"), "allocation")}`;
    trace.warn("import-no-stacks", `The file has no stack for ${share}. Record with context="all" and stacks="all".`);
  }
}
