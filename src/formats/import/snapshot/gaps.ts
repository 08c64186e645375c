import { sum } from "d3-array";
import { counted, formatCount } from "../../../analysis/units.ts";
import type { Trace } from "../trace/trace.ts";
import type { Allocator } from "./allocator.ts";

const REMEDY = "Call torch.cuda.memory._record_memory_history() as the program starts, with its default options.";

export function warnOfGaps(trace: Trace, allocators: Allocator[], has: { times: boolean; frames: boolean }): void {
  const total = (count: keyof Allocator["blocks"]["counts"]): number =>
    sum(allocators, ({ blocks }) => blocks.counts[count]);
  const hasHistory = allocators.some(({ hasHistory }) => hasHistory);
  const lacks = [
    allocators.some(({ blocks }) => blocks.lacksAllocations) &&
      "allocations, so the pool shows only its last moment, and its peak was probably higher",
    total("withoutFree") > 0 &&
      "frees, so each block counts until its memory is used again, and the pool's peak was probably lower",
    allocators.some(({ segmentsAgree }) => !segmentsAgree) &&
      "events of segments, so what was reserved is right only at the end",
  ].filter(Boolean);
  const share = `${formatCount(total("withoutStack"))} of its ${counted(total("allocated"), "allocation")}`;
  trace.warnOf({
    "import-tensors-only":
      "The file tells only of PyTorch's allocator, as far back as its history goes: not of kernels, copies or leaks.",
    "import-no-history":
      !hasHistory && `The file holds one moment and no history, so the peak was probably higher. ${REMEDY}`,
    "import-no-times":
      hasHistory && !has.times && "The file has no times, so its events are shown a microsecond apart.",
    "import-partial-history":
      lacks.length > 0 && `The history lacks ${lacks.join(". It also lacks ")}. Leave skip_actions out.`,
    "import-no-stacks": has.frames
      ? total("withoutStack") > 0 && `The file has no stack for ${share}. Record with context="all" and stacks="all".`
      : `The file has no stacks. ${REMEDY}`,
  });
}
