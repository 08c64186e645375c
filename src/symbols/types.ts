import type { StoredWarning, WarningCode } from "../warning-codes.ts";
export interface ModuleIdentity {
  path: string;
  /** Hexadecimal. */
  buildId: string | null;
  /** The size and st_mtim identify a file that has no build id. All three are 0 if unknown. */
  fileBytes: number;
  modifiedSeconds: number;
  modifiedNs: number;
}

export interface SourcePlace {
  file: string | null;
  line: number | null;
}

export interface SourceFrame extends SourcePlace {
  function: string;
  /** Whether it only hands its caller a block. Only DWARF tells, and only of a function that is named like an allocator. */
  isWrapper?: boolean;
}

/** A frame as a module's files give it, with its name still mangled. */
export interface RawFrame extends SourceFrame {
  /** The last part of a Rust function's name, where its symbol leaves out the type arguments or the closure's number. */
  instance?: string;
}

export interface Variable extends SourcePlace {
  kind: "global" | "constant" | "tls";
  name: string;
  bytes: number;
}

/** The offsets of a pointer, or of the first and the last of a group. */
export type OffsetRange = readonly [first: number, last: number];

/** A way from a module's variables into the heap. The first step is an address in the module, or in its thread-local block. */
export interface PointerChain {
  kind: "variables" | "thread-locals";
  steps: OffsetRange[];
  /** What is held at its end. */
  bytes: number;
}

export interface ModuleSymbols {
  /** Per address, innermost inline frame first. Never empty. */
  frames: SourceFrame[][];
  variables: Variable[];
  dataBytes: Record<Variable["kind"], number>;
  warnings: StoredWarning[];
}

/** Reports what could not be read. The module's path is put in front of `problem`. */
export type Warn = (code: WarningCode, problem: string) => void;

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
