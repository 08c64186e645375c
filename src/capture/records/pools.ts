import { HOOKED_FRAMEWORKS } from "../../profile/frameworks.ts";
import { enumeration } from "../record-type.ts";

export const poolRecords = {
  /** A framework's pool on one device. `totalBytes` and `freeBytes` are the driver's, at `sampleTime`. */
  Pool: {
    owner: enumeration("PoolOwner", HOOKED_FRAMEWORKS),
    device: "i32",
    peak: "u64",
    peakTime: "u64",
    sampleTime: "u64",
    totalBytes: "u64",
    freeBytes: "u64",
  },

  /** What a pool did since its level before, up to `time`. An event that changes its reserve has one to itself. */
  PoolLevel: {
    pool: "ref",
    phase: "ref",
    time: "u64",
    count: "u64",
    bytes: "u64",
    freedBytes: "u64",
    high: "u64",
    used: "u64",
    /** -1: the framework does not tell. */
    reserved: "i64",
  },

  /** `phase` is the PoolPhase in which the site last allocated. */
  PoolSite: { site: "ref", pool: "ref", phase: "ref", moduleClass: "text", autogradNode: "text" },

  /** A freed block's record is used again, unless the block was live at its pool's peak or at a failure. */
  PoolBlock: {
    pool: "ref",
    site: "ref",
    /** These four are the collector's own: its lists, and what it needs to count the free. */
    next: "ref",
    tally: "ref",
    logged: "ref",
    thread: "u16",
    address: "u64",
    bytes: "u64",
    /** 0: not known. */
    requested: "u64",
    start: "u64",
    end: "u64",
  },

  /** A device block that a pool said that it had reserved. PyTorch's are told by their stacks instead. */
  PoolSegment: { pool: "ref", address: "u64", time: "u64" },

  PoolFailure: {
    pool: "ref",
    site: "ref",
    time: "u64",
    bytes: "u64",
    used: "u64",
    reserved: "i64",
    totalBytes: "u64",
    freeBytes: "u64",
  },

  /** From `time` on, the process was in this phase. `ended` tells of a step that ended then. */
  PoolPhase: {
    phase: enumeration("Training", ["other", "data", "forward", "backward", "optimizer"]),
    ended: enumeration("StepEnd", ["none", "optimizer", "range"]),
    /** Of `other`: the Site that allocated first. */
    site: "ref",
    time: "u64",
  },
} as const;
