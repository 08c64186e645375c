import { SPACES } from "../../profile/spaces.ts";
import { array, enumeration } from "../record-type.ts";

const space = enumeration("Space", SPACES);

export const TIME_BUCKETS = 64;
export const LIFETIME_CLASSES = 48;

export const allocationRecords = {
  /** The live total of one space on one device (-1: the host). */
  Gauge: {
    device: "i32",
    space,
    /** Threads that held back changes to the total, each by less than `batchBytes`. */
    batchingThreads: "u32",
    batchBytes: "u32",
    /** The highest total that was published. It also numbers the peaks: see Tally.seenPeak. */
    peak: "i64",
    peakTime: "u64",
  },

  /** A gauge during one interval that ends at `time`: its highest total, and its total at the end. */
  Level: { gauge: "ref", time: "u64", high: "i64", live: "i64" },

  /** One stack that allocates, in one gauge and phase. */
  Site: { gauge: "ref", native: "ref", python: "ref", phase: "text" },

  /**
   * Counters of one `owner`, a Site or a ThreadShare. Threads that collide on a tally get one each, so an owner's
   * figures are the sum of its tallies. Pairs are [count, bytes], stored by one instruction so a kill cannot split them.
   */
  Tally: {
    owner: "ref",
    lock: "u32",
    /** The gauge's number in its process. */
    gaugeIndex: "u32",
    allocated: array("u64", 2),
    freed: array("u64", 2),
    /** While `seenPeak` is the gauge's peak, `atPeak` holds the live bytes at that peak; else they have not changed. */
    seenPeak: "i64",
    atPeak: "i64",
    ownPeak: "i64",
    firstTime: "u64",
    lastTime: "u64",
    minSize: "u64",
    maxSize: "u64",
    minLifetime: "u64",
    maxLifetime: "u64",
    /** In units of 16 ticks, so that billions of long lives do not overflow it. */
    totalLifetime: "u64",
    /** In a shared tally, the live bytes that private ones passed to it; in a private one, those that it passed. */
    passed: "i64",
    /** In a private tally, the live bytes of the others when it last looked. */
    elsewhere: "i64",
    /** The Growth record of this site, if it ever resized a block. */
    growth: "ref",
    /** Set in a shared tally once a private one exists. */
    contended: "u32",
  },

  /**
   * How a site resizes blocks: by realloc, or by allocating a larger block and then freeing the site's previous one.
   * A jump is the new size less the old.
   */
  Growth: {
    site: "ref",
    reallocs: "u64",
    reallocBytes: "u64",
    /** Reallocs that moved the block, and the bytes they had to carry over. */
    moves: "u64",
    movedBytes: "u64",
    copies: "u64",
    copiedBytes: "u64",
    /** Of both forms: how many grew the block, how many of those by less than an eighth, and by how much. */
    grows: "u64",
    smallGrows: "u64",
    grownBytes: "u64",
    minJump: "i64",
    maxJump: "i64",
  },

  /** The part of a gauge that one thread allocated. The first thread has none: its part is what the others leave. */
  ThreadShare: { thread: "ref", gauge: "ref" },

  /**
   * Past states of tallies: `used` entries of five words follow the record. They are the tally's ref and the last
   * time it changed before (32 bits each, the time in units of 2^level ticks), then allocated and freed as in Tally.
   * An entry is written when a tally first changes after a multiple of 2^level ticks and of no higher power of two,
   * so pages below the process's historyShift can be reused, and readers skip them.
   */
  HistoryPage: { level: "u32", used: "u32", next: "ref" },

  /** A block that is logged on its own. `end` is 0 while it is live. */
  Block: {
    site: "ref",
    thread: "ref",
    kind: "text",
    address: "u64",
    bytes: "u64",
    stream: "i64",
    start: "u64",
    end: "u64",
  },

  /** The requests that failed at one site. */
  Failure: { site: "ref", count: "u64", firstTime: "u64", maxBytes: "u64", liveBytes: "i64" },

  /** How often one size was asked for. Past a limit of distinct sizes, they are rounded down. */
  SizeCount: { gauge: "ref", size: "u64", count: "u64", rounded: "u8" },

  /** Blocks whose size has `sizeBits` bits: allocations per 2^timeShift ticks, and frees by the bits of their lifetime. */
  SizeClass: {
    gauge: "ref",
    sizeBits: "u32",
    timeShift: "u32",
    byTime: array("u64", TIME_BUCKETS),
    byLifetime: array("u64", LIFETIME_CLASSES),
  },
} as const;
