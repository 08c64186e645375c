import { memoize } from "../../../memoize.ts";
import type { CaptureFile, CaptureRecord } from "../../capture-file.ts";
import type { ProcessContext } from "../context.ts";
import { AddressHistory } from "./address-history.ts";
import { demangledNames } from "./names.ts";

export interface Origin {
  stack_id: number | null;
  range: string | null;
  libraryFunction: string | null;
}

interface Cause {
  origin: number;
  call: number;
  libraryCall: number;
}

export interface CauseColumns {
  call_id: number | null;
  stack_id: number | null;
  range: string | null;
  library_call_id: number | null;
}

const NO_ORIGIN: Origin = { stack_id: null, range: null, libraryFunction: null };

/** An enumeration's `nonBlocking` as the profile's `non-blocking`. */
export const wordOf = memoize((value: string): string | null =>
  value === "unknown" ? null : value.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
);

export const deviceOf = (device: number): number | null => (device < 0 ? null : device);

/** A process that used CUDA or NVTX, with what the rows of its tables have in common. */
export class GpuProcess {
  readonly capture: CaptureFile;
  readonly id: number;
  readonly addresses: AddressHistory;
  readonly paths: Map<number, CaptureRecord<"CudaRangePath">>;
  /** Of kernels and variables, by symbol. */
  readonly names: Map<string, string>;
  private readonly ranges = new Map<number, string>();
  private readonly origins = new Map<number, Origin>();

  constructor(
    readonly context: ProcessContext,
    readonly recording: CaptureRecord<"CudaRecording">,
  ) {
    const { capture, id } = context;
    this.capture = capture;
    this.id = id;
    this.addresses = new AddressHistory(capture);
    this.paths = capture.byRef("CudaRangePath");
    const symbols = [...capture.all("CudaKernelCode"), ...capture.all("CudaVariable")].map(({ symbol }) => symbol);
    this.names = demangledNames(symbols, context.warn);

    for (const { ref, parent, domain, name } of this.paths.values()) {
      const own = domain ? `${domain}:${name}` : name;
      this.ranges.set(ref, this.ranges.has(parent) ? `${this.ranges.get(parent)} > ${own}` : own);
    }
    for (const { ref, native, python, range, library } of capture.all("CudaOrigin")) {
      const stack_id = native === 0 ? null : context.stackId(native, python);
      this.origins.set(ref, { stack_id, range: this.rangeAt(range), libraryFunction: library || null });
    }
  }

  time(monotonicNs: number): number {
    return this.context.timeOfMonotonic(monotonicNs);
  }

  /** For a time that is 0 until it comes. */
  timeOrNull(monotonicNs: number): number | null {
    return monotonicNs === 0 ? null : this.time(monotonicNs);
  }

  rangeAt(path: number): string | null {
    return this.ranges.get(path) ?? null;
  }

  origin(ref: number): Origin {
    return this.origins.get(ref) ?? NO_ORIGIN;
  }

  cause({ origin, call, libraryCall }: Cause): CauseColumns {
    const { stack_id, range } = this.origin(origin);
    return { call_id: call || null, stack_id, range, library_call_id: libraryCall || null };
  }
}
