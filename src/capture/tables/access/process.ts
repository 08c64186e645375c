import type { Row } from "../../../profile/schema.ts";
import { SECTOR_BYTES } from "../../../profile/tables/access.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import type { ProcessContext } from "../context.ts";
import { demangledNames } from "../cuda/names.ts";

/** A process whose kernels were patched, with what the rows of its tables have in common. */
export class AccessProcess {
  readonly kernels: Map<number, CaptureRecord<"AccessKernel">>;
  /** Of kernels, by symbol. */
  readonly names: Map<string, string>;
  private readonly stacks = new Map<string, number>();

  constructor(
    readonly context: ProcessContext,
    readonly recording: CaptureRecord<"AccessRecording">,
  ) {
    this.kernels = context.capture.byRef("AccessKernel");
    this.names = demangledNames(
      Array.from(this.kernels.values(), ({ symbol }) => symbol),
      context.warn,
    );
  }

  stackOf({ native, python }: { native: number; python: number }): number {
    const key = `${native} ${python}`;
    if (!this.stacks.has(key)) this.stacks.set(key, this.context.stackId(native, python));
    return this.stacks.get(key)!;
  }

  /** For a time that is 0 until it comes. */
  timeOrNull(ticks: number): number | null {
    return ticks === 0 ? null : this.context.timeOf(ticks);
  }
}

export type Traffic = Omit<Row<"access_uses">, "process_id" | "work_id" | "block_id" | "distinct_bytes">;

export function trafficOf(record: CaptureRecord<"AccessUse"> | CaptureRecord<"AccessInstruction">): Traffic {
  return {
    read_bytes: record.readBytes,
    written_bytes: record.writtenBytes,
    useful_bytes: record.usefulBytes,
    moved_bytes: record.movedBytes,
    excess_bytes: record.excessSectors * SECTOR_BYTES,
    contiguous_requests: record.contiguous,
    shifted_requests: record.shifted,
    strided_requests: record.strided,
    scattered_requests: record.scattered,
  };
}
