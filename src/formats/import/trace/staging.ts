/** The tables that importers fill. The profile's own are worked out from them, in SQL. */
import { type ColumnType, type RowOf, TABLES } from "../../../profile/schema.ts";

const event = {
  process_id: "long",
  /** Its place in the file, which is its key, and orders events of the same time. */
  sequence: "long",
} as const;

export const STAGED = {
  stacks: TABLES.stacks,
  frames: TABLES.frames,
  modules: TABLES.modules,
  gpu_kernel_names: TABLES.gpu_kernel_names,
  gpu_streams: TABLES.gpu_streams,
  gpu_kernels: TABLES.gpu_kernels,
  gpu_syncs: TABLES.gpu_syncs,
  gpu_pool_levels: TABLES.gpu_pool_levels,
  gpu_managed_events: { ...TABLES.gpu_managed_events, ...event },
  /** Calls that share an id are one call: a runtime function and the driver functions beneath it. */
  gpu_calls: {
    ...event,
    thread: "int",
    start_ns: "long",
    end_ns: "long",
    call_id: "long?",
    function_id: "long",
    result: "int",
    stack_id: "long?",
  },
  cuda_functions: { function_id: "long", api: "text", name: "text" },
  /** `is_async` follows from the name of the call, and a size or a direction may follow from its request. */
  gpu_copies: { ...TABLES.gpu_copies, is_async: "bool?", bytes: "long?", direction: "text?" },
  gpu_memsets: { ...TABLES.gpu_memsets, is_async: "bool?", bytes: "long?" },
  /** What a call says of its one copy. */
  copy_requests: { ...event, call_id: "long", bytes: "long", direction: "text?" },
  gpu_properties: { ...TABLES.gpu_properties, name: "text?", uuid: "text?", total_bytes: "long?" },

  /**
   * What a thread was in. The kinds push, start and mark are those of `nvtx_ranges`. A `frame` is a function, from
   * which stacks are made; an `allocator` is one too, but is left out wherever it has a caller.
   */
  scopes: {
    ...event,
    kind: "text",
    thread: "int",
    start_ns: "long",
    end_ns: "long?",
    name: "text?",
    domain: "text?",
    frame_id: "long?",
    /** The frame to use where it has no caller. */
    root_frame_id: "long?",
  },
  /**
   * `action` is allocate, free, fail, or held: a block that was live at the end, whenever it was made.
   * A freed or held block that nothing allocated was live from the start.
   */
  memory_events: {
    ...event,
    action: "text",
    space: "text",
    device: "int?",
    time_ns: "long?",
    address: "long?",
    bytes: "long",
    /** What the space held afterwards, if the file says. What no block accounts for gets a site of its own. */
    total_bytes: "long?",
    /** In a pool: what it had reserved, the size before rounding, and at a failure what the device had left. */
    reserved_bytes: "long?",
    requested_bytes: "long?",
    free_bytes: "long?",
    thread: "int?",
    call_id: "long?",
    stack_id: "long?",
    kind: "text?",
    stream: "long?",
    /** Of a variable, whose `space` is its kind in `gpu_variables`. */
    variable: "text?",
  },
} as const satisfies Record<string, Record<string, ColumnType>>;

export type StagedTable = keyof typeof STAGED;

type Sparse<R> = { [C in keyof R as null extends R[C] ? never : C]: R[C] } & Partial<R>;

/** What may be null may be left out. */
export type StagedRow<T extends StagedTable> = Sparse<Omit<RowOf<(typeof STAGED)[T]>, keyof typeof event>>;
