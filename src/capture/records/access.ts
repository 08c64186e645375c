import { array, enumeration } from "../record-type.ts";
import { space } from "./allocations.ts";

const stack = { native: "ref", python: "ref" } as const;

/** A request is one instruction of one warp, on one block. The four patterns count requests. */
const traffic = {
  readBytes: "u64",
  writtenBytes: "u64",
  usefulBytes: "u64",
  movedBytes: "u64",
  excessSectors: "u64",
  contiguous: "u64",
  shifted: "u64",
  strided: "u64",
  scattered: "u64",
} as const;

const HEAT_PARTS = 64;

/** What `--trace kernel-access` keeps. Times are ticks. */
export const accessRecords = {
  /** `fullTime` is when no more records of blocks and work were written, if ever. */
  AccessRecording: { every: "u32", fullTime: "u64" },

  AccessBlock: {
    space,
    /** A pool hands out parts of it, which are blocks of their own. */
    isSegment: "u8",
    /** Another process or device was given access to it. */
    isShared: "u8",
    /** It was allocated while a graph was captured, whose launches may use its address after it is freed. */
    isCaptured: "u8",
    /** It was touched in places that are not marked. */
    isUndercounted: "u8",
    /** The GPU holds marks that have not been read. */
    isUnread: "u8",
    device: "i32",
    kind: "text",
    ...stack,
    /** 0 for an array. */
    address: "u64",
    bytes: "u64",
    start: "u64",
    end: "u64",
    /** The addresses of the first sector that was touched, and of the end of the last. */
    touchedFrom: "u64",
    touchedUntil: "u64",
    /** The touched sectors in each `partBytes`, counted from the KiB that holds `address`. */
    partBytes: "u64",
    heat: array("u32", HEAT_PARTS),
  },

  /** `code` is a module's number. `unseen` has a bit for each kind of its instructions that cannot be patched. */
  AccessKernel: { symbol: "text", code: "u32", unseen: "u32" },

  /**
   * A piece of a module's .debug_line section. Its addresses are filled in: the number of a section in the upper half,
   * and an offset in the lower.
   */
  AccessLineTable: { code: "u32", data: "bytes" },

  /** A launch, copy or memset. */
  AccessWork: {
    kind: enumeration("AccessKind", ["kernel", "copy", "memset"]),
    outcome: enumeration("AccessOutcome", [
      "unfinished",
      "measured",
      "filtered",
      "skipped",
      "unpatched",
      "noRoom",
      "outlasted",
      "indirect",
      "unknownCopy",
    ]),
    direction: enumeration("AccessDirection", ["unknown", "h2h", "h2d", "d2h", "d2d", "p2p"]),
    device: "i32",
    kernel: "ref",
    ...stack,
    bytes: "u64",
    start: "u64",
    end: "u64",
  },

  /** What one piece of work did to one block, or to the memory in no block. */
  AccessUse: { work: "ref", block: "ref", distinctBytes: "u64", ...traffic },

  /** The sum for one instruction, and the blocks of one stack. `place` is an address of AccessLineTable, or 0. */
  AccessInstruction: { space, device: "i32", kernel: "ref", ...stack, place: "u64", ...traffic },
} as const;
