import { idOfPair, idOfText } from "../../../profile/ids.ts";
import type { StagedRow, StagedTable } from "./staging.ts";

export interface Frame {
  kind: "native" | "python" | "cut";
  function: string;
  file?: string | null;
  line?: number | null;
  module?: string | null;
}

/** Gives frames, stacks and kernels their ids, and adds the row of each once. */
export class Code {
  private readonly added = new Set<number>();

  constructor(private readonly sink: { add<T extends StagedTable>(table: T, row: StagedRow<T>): void }) {}

  frame({ module, ...frame }: Frame): number {
    const frame_id = idOfText(frame.kind, frame.function, frame.file ?? "", frame.line ?? "", module ?? "");
    if (!this.isNew(frame_id)) return frame_id;
    const module_id = module ? idOfText("module", module) : null;
    if (module && this.isNew(module_id!)) {
      this.sink.add("modules", { module_id: module_id!, path: module, is_executable: false });
    }
    this.sink.add("frames", { frame_id, inline_depth: 0, module_id, ...frame });
    return frame_id;
  }

  /** `parent` is null at the root. */
  stack(parent: number | null, frame: number): number {
    const stack_id = idOfPair(parent ?? 0, frame);
    if (this.isNew(stack_id)) this.sink.add("stacks", { stack_id, parent_id: parent, frame_id: frame });
    return stack_id;
  }

  /** Of frames, innermost first. */
  stackOf(frames: number[]): number | null {
    // Most stacks are known, and then so are their callers.
    const known = frames.reduceRight((parent, frame) => idOfPair(parent, frame), 0);
    if (this.added.has(known)) return known;
    return frames.reduceRight<number | null>((parent, frame) => this.stack(parent, frame), null);
  }

  /** A stack that only says why there is none. */
  placeholder(name: string): number {
    return this.stack(null, this.frame({ kind: "cut", function: name }));
  }

  /**
   * A stack for a caller that the file does not name. Findings are about the user's code alone, so it counts as that.
   */
  standIn(name: string): number {
    return this.stack(null, this.frame({ kind: "native", function: name, module: "[no stack]" }));
  }

  kernel(name: string, symbol: string): number {
    const kernel_id = idOfText("kernel", symbol);
    if (this.isNew(kernel_id)) this.sink.add("gpu_kernel_names", { kernel_id, name, symbol });
    return kernel_id;
  }

  /** A function of CUDA's `api`, runtime or driver. Its name loses the suffixes of versions and default streams. */
  cudaFunction(api: string, symbol: string): number {
    const name = symbol.startsWith("cu") ? symbol.replace(/(?:_v\d+|_ptsz|_ptds){1,3}$/, "") : symbol;
    const function_id = idOfText("call", api, name);
    if (this.isNew(function_id)) this.sink.add("cuda_functions", { function_id, api, name });
    return function_id;
  }

  private isNew(id: number): boolean {
    const { size } = this.added;
    return this.added.add(id).size > size;
  }
}
