/**
 * The profile's tables. docs/profile.md explains each column to SQL users.
 *
 * Ids are hashes of content, at most 53 bits wide, so they are the same in every rank and exact as JSON numbers.
 * Times are nanoseconds since the manifest's `startedAt`. `device` is null for memory that belongs to no GPU.
 */

import { ACCESS_TABLES } from "./access-schema.ts";
import { GPU_LEDGER_TABLES } from "./gpu-ledger-schema.ts";
import { GPU_TABLES } from "./gpu-schema.ts";
import { NUMA_TABLES } from "./numa-schema.ts";
import { POOL_TABLES } from "./pool-schema.ts";

export const FORMAT_VERSION = 1;

/** A trailing `?` allows null. */
export type ColumnType = `${"int" | "long" | "double" | "text" | "bool"}${"" | "?"}`;

const gauge = { process_id: "long", space: "text", device: "int?" } as const;
const flow = { count: "long", bytes: "long", freed_count: "long", freed_bytes: "long" } as const;

export const TABLES = {
  /** One row per image: a process that calls exec has a row before and a row after. */
  processes: {
    process_id: "long",
    host: "text",
    pid: "int",
    parent_pid: "int",
    rank: "int?",
    command: "text",
    executable: "text",
    working_folder: "text",
    start_ns: "long",
    end_ns: "long",
    /** exit, signal, exec, running, unknown when it died unobserved, or imported from a file that does not say. */
    ending: "text",
    exit_code: "int?",
    signal: "int?",
    /** It called exit or _exit rather than return from main, so its local variables were never destroyed. */
    called_exit: "bool?",
    /** The path of the library that served malloc. */
    allocator: "text?",
    /** The mean distance between sampled bytes. Where it is set, the process's heap figures are estimates. */
    sample_bytes: "long?",
    /** The step of site_history. */
    resolution_ns: "long",
    peak_threads: "int",
  },

  threads: {
    process_id: "long",
    thread: "int",
    tid: "int",
    name: "text",
    start_ns: "long",
    end_ns: "long?",
    /** Estimated from a sample of calls. */
    allocator_ns: "long",
    /** Its deepest stack: the deepest that allocated, or the deepest of all where `stack_exact`. */
    stack_bytes: "long",
    stack_id: "long?",
    stack_exact: "bool",
  },
  thread_calls: { process_id: "long", thread: "int", function: "text", count: "long" },
  /** Blocks count for the thread that allocated them, whoever frees them. */
  thread_totals: { ...gauge, thread: "int", ...flow, at_peak_bytes: "long" },
  /** The bytes that each frame's calls take in a thread's deepest stack. */
  stack_use: { process_id: "long", thread: "int", frame_id: "long", bytes: "long" },
  /** These three are in the steps of `site_history`. A step's `allocator_ns` is in its first row, and is of all functions. */
  thread_history: { ...gauge, thread: "int", time_ns: "long", ...flow },
  thread_call_history: {
    process_id: "long",
    thread: "int",
    time_ns: "long",
    function: "text",
    count: "long",
    allocator_ns: "long",
  },
  /** `stack_use` at the end of each step in which the thread's stack was deeper than ever. */
  stack_history: {
    process_id: "long",
    thread: "int",
    time_ns: "long",
    stack_bytes: "long",
    frame_id: "long",
    bytes: "long",
  },

  modules: { module_id: "long", path: "text", build_id: "text?", is_executable: "bool" },
  process_modules: { process_id: "long", module_id: "long" },
  /** The size of a module's writable data (`global`), constants (`constant`) and thread-local block (`tls`). */
  module_data: { module_id: "long", kind: "text", bytes: "long" },
  variables: { module_id: "long", kind: "text", name: "text", bytes: "long", file: "text?", line: "int?" },

  /**
   * One row per function at a place in the code. `inline_depth` is 0 for the innermost and counts outward.
   * `kind` is native, python, or cut for the root of an incomplete stack. Code with no symbol is named module+0xoffset.
   */
  frames: {
    frame_id: "long",
    inline_depth: "int",
    kind: "text",
    module_id: "long?",
    address: "long?",
    function: "text",
    file: "text?",
    line: "int?",
  },
  /** A stack is its innermost frame and its caller's stack. It ends at the direct caller of the allocation function. */
  stacks: { stack_id: "long", parent_id: "long?", frame_id: "long" },

  /** One row per space and device of a process. Its sites' at_peak_bytes sum to peak_bytes. */
  peaks: { ...gauge, peak_bytes: "long", peak_ns: "long", peak_error_bytes: "long" },
  /** The total at time_ns, and the highest total since the row before. */
  levels: { ...gauge, time_ns: "long", live_bytes: "long", high_bytes: "long" },

  /** One row per stack, space, device and phase of a process. `site` numbers the rows of a process. */
  sites: {
    ...gauge,
    site: "int",
    stack_id: "long",
    phase: "text?",
    ...flow,
    at_peak_bytes: "long",
    own_peak_bytes: "long",
    /** False where threads allocated here at once, and own_peak_bytes is within the process's peak_error_bytes. */
    own_peak_exact: "bool",
    min_size: "long?",
    max_size: "long?",
    /** Of the freed blocks. */
    min_lifetime_ns: "long?",
    max_lifetime_ns: "long?",
    total_lifetime_ns: "double",
    first_ns: "long",
    last_ns: "long",
    failed_count: "long",
  },
  /** How a site resized blocks: by realloc, or by `copy`, a larger block followed by the free of its previous one. */
  resizes: {
    process_id: "long",
    site: "int",
    realloc_count: "long",
    realloc_bytes: "long",
    /** Reallocs that moved the block, and the bytes they carried over. */
    moved_count: "long",
    moved_bytes: "long",
    copy_count: "long",
    copied_bytes: "long",
    /** Of both forms: how many grew the block, how many of those by less than an eighth, and their total growth. */
    grow_count: "long",
    small_grow_count: "long",
    grown_bytes: "long",
    min_jump_bytes: "long",
    max_jump_bytes: "long",
  },
  /** What a site did in the step that ends at time_ns. The rows of a site sum to its row in `sites`. */
  site_history: { process_id: "long", site: "int", time_ns: "long", ...flow },
  /** The same for `resizes`. */
  resize_history: {
    process_id: "long",
    site: "int",
    time_ns: "long",
    realloc_count: "long",
    moved_bytes: "long",
    copy_count: "long",
    copied_bytes: "long",
    grow_count: "long",
    small_grow_count: "long",
    grown_bytes: "long",
  },
  /** `live_bytes` is what the space held when the first request failed. */
  failures: { process_id: "long", site: "int", count: "long", first_ns: "long", max_bytes: "long", live_bytes: "long" },
  /** Large heap blocks, mappings and GPU allocations, one by one. */
  blocks: {
    process_id: "long",
    site: "int",
    thread: "int",
    kind: "text?",
    address: "long",
    bytes: "long",
    stream: "long?",
    start_ns: "long",
    end_ns: "long?",
  },
  phases: { process_id: "long", name: "text", start_ns: "long", end_ns: "long" },

  sizes: { ...gauge, size: "long", count: "long", rounded: "bool" },
  /** Sizes in these two tables are classes, from min_size up to twice that; lifetimes likewise. */
  sizes_over_time: { ...gauge, min_size: "long", start_ns: "long", end_ns: "long", count: "long" },
  size_lifetimes: { ...gauge, min_size: "long", min_lifetime_ns: "long", count: "long" },
  /** The allocations of each step. Only the 100 sizes that a gauge used most have a `size`; the rest are summed by class. */
  size_history: {
    ...gauge,
    min_size: "long",
    size: "long?",
    start_ns: "long",
    end_ns: "long",
    count: "long",
    bytes: "long",
  },
  /** The blocks that were freed in each step. */
  lifetime_history: {
    ...gauge,
    min_size: "long",
    min_lifetime_ns: "long",
    start_ns: "long",
    end_ns: "long",
    count: "long",
  },

  devices: { process_id: "long", device: "int", name: "text", uuid: "text", total_bytes: "long" },
  ...GPU_TABLES,
  ...GPU_LEDGER_TABLES,
  ...POOL_TABLES,
  ...ACCESS_TABLES,
  ...NUMA_TABLES,

  /** Samples of each process, by pid since they span exec. Tidemark's own memory is taken out, and given beside. */
  resident: {
    host: "text",
    pid: "int",
    time_ns: "long",
    resident_bytes: "long",
    virtual_bytes: "long",
    anonymous_bytes: "long",
    file_bytes: "long",
    shared_memory_bytes: "long",
    swap_bytes: "long",
    /** The kernel's high-water mark, which sees between samples. It includes collector_bytes. */
    high_water_bytes: "long",
    collector_bytes: "long",
  },
  /** Samples of one `run`'s whole process tree and of its machine. Shared pages count once in tree_bytes. */
  system: {
    run_id: "long",
    host: "text",
    time_ns: "long",
    process_count: "int",
    tree_bytes: "long",
    collector_bytes: "long",
    available_bytes: "long",
    dev_shm_bytes: "long?",
    cgroup_bytes: "long?",
  },
  /** One row per `run`. `oom_kills` counts the kills during it, in the `oom_scope`: cgroup or system. */
  runs: {
    run_id: "long",
    host: "text",
    pid: "int",
    rank: "int?",
    /** Of the whole job, if the launcher said. */
    rank_count: "int?",
    command: "text",
    start_ns: "long",
    end_ns: "long",
    exit_code: "int?",
    signal: "int?",
    memory_bytes: "long",
    cgroup_limit_bytes: "long?",
    oom_kills: "int?",
    oom_scope: "text?",
  },
  /** How processes ended, as their parents saw it. It overrides a process's own `unknown` or `exit`. */
  endings: { host: "text", pid: "int", time_ns: "long", exit_code: "int?", signal: "int?" },

  warnings: { process_id: "long?", code: "text", message: "text" },
} as const satisfies Record<string, Record<string, ColumnType>>;

export type TableName = keyof typeof TABLES;

type Value<C> = C extends `${infer Base}?`
  ? Value<Base> | null
  : C extends "text"
    ? string
    : C extends "bool"
      ? boolean
      : number;

export type RowOf<Columns> = { -readonly [C in keyof Columns]: Value<Columns[C]> };
export type Row<T extends TableName> = RowOf<(typeof TABLES)[T]>;

/** Where a capture or an importer puts its rows. */
export interface RowSink {
  add<T extends TableName>(table: T, row: Row<T>): void;
}
