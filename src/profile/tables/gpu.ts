/**
 * The GPU timeline's tables. docs/profile.md explains them to SQL users.
 *
 * Everything in `gpu_totals`, `gpu_allocations` and the tables of objects (streams, graphs...) covers the whole run.
 * The tables of events may be a rolling window: `gpu_spans` says when they are complete.
 * A null means "not known", as where an imported trace lacks a column or the window has dropped a call.
 * Ids other than stack_id and kernel_id are unique within a process only.
 */

/** What made a piece of work or a block. */
const origin = {
  /**
   * The call in `gpu_calls`, which may have been filtered out. Ids rise in the order of the calls, so they order
   * allocations, frees and work exactly. For work of a graph it is the launch, which owns many rows.
   */
  call_id: "long?",
  /** Kept for the kinds of call that --cuda-backtrace names. For work of a graph, the stack that made its node. */
  stack_id: "long?",
  /** The calling thread's NVTX range, after the pushed ones around it: "epoch > nccl:reduce". */
  range: "text?",
  /** The row of `gpu_library_calls` that was in progress. */
  library_call_id: "long?",
} as const;

/** Work that ran on a GPU, with the GPU's own times. */
const work = {
  process_id: "long",
  device: "int",
  context: "long?",
  stream: "long",
  start_ns: "long",
  end_ns: "long",
  ...origin,
  /** The row of `gpu_graph_nodes` that it ran as. */
  node_id: "long?",
} as const;

export const GPU_TABLES = {
  /** One row per process that started CUDA under the collector, or was imported. */
  gpu_recordings: {
    process_id: "long",
    /** False under --trace cuda-memory: then there are allocations, variables and pools, and no events. */
    timeline: "bool",
    /** Whether copies were hashed. Hashing delays the program, though not the times of a call or copy itself. */
    contents: "bool",
    /** False if patterns left kernels out: then nothing may be concluded from the absence of a kernel. */
    all_kernels: "bool",
    /** Events that the rolling window dropped. They are in the totals. */
    evicted_count: "long",
    /** Records that CUPTI dropped, or that were unfinished at the end. They are nowhere, and may be from any time. */
    lost_count: "long",
    /** As CUDA numbers them: 13000 is 13.0. */
    driver_version: "int?",
    cupti_version: "int?",
  },
  /** When the events are complete: the work of every call made in a span is there. Compare events within one only. */
  gpu_spans: { process_id: "long", start_ns: "long", end_ns: "long" },

  /** More about a row of `devices`. The link's `bytes_per_second` is its theoretical rate in one direction. */
  gpu_properties: {
    process_id: "long",
    device: "int",
    compute_capability: "text?",
    multiprocessors: "int?",
    copy_engines: "int?",
    l2_bytes: "long?",
    memory_bytes_per_second: "double?",
    pci_address: "text?",
    pcie_generation: "int?",
    pcie_width: "int?",
    link_bytes_per_second: "double?",
  },
  gpu_contexts: { process_id: "long", context: "long", device: "int", start_ns: "long?", end_ns: "long?" },
  gpu_streams: {
    process_id: "long",
    device: "int",
    context: "long?",
    stream: "long",
    /** default (the legacy stream, which waits for all blocking ones), blocking or non-blocking. */
    kind: "text?",
    priority: "int?",
    /** Given through NVTX. */
    name: "text?",
    start_ns: "long?",
    end_ns: "long?",
  },

  /**
   * Sums over the whole run, whatever the window dropped. Every report of a total reads this table, so importers fill
   * it too. Rows are not unique: always aggregate.
   */
  gpu_totals: {
    process_id: "long",
    /** kernel, copy, memset, managed, call, library-call or range. */
    kind: "text",
    /** A copy's direction, a kind of `gpu_managed_events`, or the name of a call or range. */
    name: "text?",
    kernel_id: "long?",
    device: "int?",
    stream: "long?",
    source_kind: "text?",
    target_kind: "text?",
    /** Copies are split by size: from min_bytes up to twice that. */
    min_bytes: "long?",
    /** Of managed events: the row of `gpu_allocations` that they fell in. */
    allocation_id: "long?",
    stack_id: "long?",
    range: "text?",
    /** The name of the library call that owns them. */
    library_function: "text?",
    count: "long",
    bytes: "long",
    time_ns: "long",
  },

  /** Calls of the runtime and driver, with the host's times. The driver calls that a runtime call makes are part of it. */
  gpu_calls: {
    process_id: "long",
    ...origin,
    call_id: "long",
    thread: "int",
    /** runtime or driver. */
    api: "text",
    /** Without a suffix such as _v2 or _ptsz. */
    name: "text",
    /** The cudaError_t or CUresult. 0 is success. */
    result: "int",
    start_ns: "long",
    end_ns: "long",
  },
  /** Calls of cuBLAS and cuDNN. Their own calls, work and allocations carry the library_call_id. */
  gpu_library_calls: {
    process_id: "long",
    library_call_id: "long",
    thread: "int",
    library: "text",
    name: "text",
    start_ns: "long",
    end_ns: "long",
    stack_id: "long?",
    range: "text?",
  },

  /** `name` is demangled, and `symbol` is not. */
  gpu_kernel_names: { kernel_id: "long", name: "text", symbol: "text" },
  gpu_kernels: {
    ...work,
    kernel_id: "long",
    grid_x: "int",
    grid_y: "int",
    grid_z: "int",
    block_x: "int",
    block_y: "int",
    block_z: "int",
    /** Registers and local memory are per thread, shared memory per block. */
    registers: "int?",
    static_shared_bytes: "int?",
    dynamic_shared_bytes: "int?",
    local_bytes: "int?",
  },

  /**
   * One row per copy asked for. It moves `depth` slices of `height` rows of `width_bytes`; a plain copy is one row.
   * Where the GPU timed several copies of a batch as one, that time is shared among them by their bytes.
   */
  gpu_copies: {
    ...work,
    /** h2d, d2h, d2d, p2p or h2h. An array counts as device memory. */
    direction: "text",
    bytes: "long",
    /** Whether the asynchronous form was called, even if pageable memory made it block. */
    is_async: "bool",
    /** Its position in a batched call. */
    batch_index: "int?",
    /** pageable, pinned, device, array, managed, device-variable or managed-variable. */
    source_kind: "text?",
    target_kind: "text?",
    /** Of a p2p copy. */
    source_device: "int?",
    target_device: "int?",
    /** The first byte copied. Null in an array. */
    source_address: "long?",
    target_address: "long?",
    /** The row of `gpu_allocations` that held that byte when the call was made. The copy may run past its end. */
    source_allocation_id: "long?",
    target_allocation_id: "long?",
    width_bytes: "long?",
    height: "long?",
    depth: "long?",
    /** The bytes from one row to the next, and from one slice to the next. Null where there is only one. */
    source_pitch: "long?",
    target_pitch: "long?",
    source_slice_pitch: "long?",
    target_slice_pitch: "long?",
    /** Under --trace contents, of the host's side. Equal bytes in rows of equal width give equal hashes. */
    content_hash: "long?",
  },
  /** Copies that CUDA refused, so they never ran. Each side spans its bytes from the first to the last. */
  gpu_refused_copies: {
    process_id: "long",
    time_ns: "long",
    ...origin,
    result: "int",
    source_address: "long?",
    target_address: "long?",
    source_allocation_id: "long?",
    target_allocation_id: "long?",
    source_bytes: "long",
    target_bytes: "long",
  },
  gpu_memsets: {
    ...work,
    bytes: "long",
    /** Null in a graph, where CUPTI does not give it. */
    value: "long?",
    is_async: "bool",
    target_kind: "text?",
    target_address: "long?",
    target_allocation_id: "long?",
    width_bytes: "long?",
    height: "long?",
    target_pitch: "long?",
  },

  /**
   * Waits and events, with the times of their calls. The host waits in the kinds `device`, `stream` and `event`.
   * `event-record` puts `event` into `stream`, and `stream-wait` has `stream` wait for its latest record.
   */
  gpu_syncs: {
    process_id: "long",
    kind: "text",
    thread: "int?",
    device: "int?",
    stream: "long?",
    event: "long?",
    start_ns: "long",
    end_ns: "long",
    ...origin,
  },

  /** Unified memory. Each belongs to the block or variable that holds `address`. */
  gpu_managed_events: {
    process_id: "long",
    /** The migrations h2d, d2h and d2d; cpu-fault, gpu-fault, thrashing, throttling and remote-map. */
    kind: "text",
    /** The GPU concerned; of d2d, the target. */
    device: "int?",
    source_device: "int?",
    start_ns: "long",
    end_ns: "long",
    address: "long",
    /** 0 for faults and throttling. */
    bytes: "long",
    /** The groups of faults in a gpu-fault; else 1. */
    count: "long",
    /**
     * Of a migration: user (the program's prefetch), coherence (a fault), prefetch (the driver's guess), eviction or
     * access-counters. Of a gpu-fault: read, write, atomic or prefetch. Of thrashing and throttling: cpu or gpu.
     * Of a remote-map: coherence, thrashing, policy, out-of-memory or eviction.
     */
    cause: "text?",
    allocation_id: "long?",
  },

  /** The blocks of the spaces device, pinned and managed, as in `blocks`, with what ties them to the timeline. */
  gpu_allocations: {
    process_id: "long",
    allocation_id: "long",
    space: "text",
    device: "int?",
    /** plain, pitched, array, stream-ordered, graph, virtual or registered. */
    kind: "text",
    /** Null for an array. Virtual memory has the address at which it was first mapped, if it was. */
    address: "long?",
    bytes: "long",
    pitch: "long?",
    stream: "long?",
    thread: "int?",
    start_ns: "long",
    end_ns: "long?",
    ...origin,
    node_id: "long?",
    free_call_id: "long?",
    /** How long the two calls took. Null where a call did more, such as start CUDA or launch a graph. */
    allocate_ns: "long?",
    free_ns: "long?",
  },
  /** Variables of loaded GPU code: `kind` is device, constant or managed. They are in no space. */
  gpu_variables: {
    process_id: "long",
    device: "int",
    kind: "text",
    name: "text",
    address: "long",
    bytes: "long",
    start_ns: "long",
    end_ns: "long?",
  },
  /** CUDA's stream-ordered pools after each `change`: create, allocate, free, trim or destroy. */
  gpu_pool_levels: {
    process_id: "long",
    device: "int",
    pool: "long",
    change: "text",
    time_ns: "long",
    call_id: "long?",
    reserved_bytes: "long",
    used_bytes: "long",
    /** What it may keep when it is idle. Null: no limit. */
    release_threshold: "long?",
  },

  /** `kind` is graph or executable. `source_graph_id` is the graph that it was instantiated or cloned from. */
  gpu_graphs: {
    process_id: "long",
    graph_id: "long",
    kind: "text",
    source_graph_id: "long?",
    start_ns: "long",
    end_ns: "long?",
    ...origin,
  },
  /** The nodes that the program made, by capture or by hand. Their copies in clones and executables count as them. */
  gpu_graph_nodes: {
    process_id: "long",
    node_id: "long",
    graph_id: "long",
    /** kernel, copy, memset, host, graph, empty, event-wait, event-record, allocate, free or other. */
    kind: "text",
    /** The name of the call that made it. */
    call_name: "text?",
    ...origin,
  },
  /** `graph_id` is the executable. The times are the call's. */
  gpu_graph_launches: {
    process_id: "long",
    graph_id: "long",
    stream: "long?",
    start_ns: "long",
    end_ns: "long",
    ...origin,
  },

  /** NVTX. `kind` is push (nested in its thread), start (ended by any thread) or mark. */
  nvtx_ranges: {
    process_id: "long",
    kind: "text",
    thread: "int",
    domain: "text?",
    name: "text",
    /** Its name after those of the pushed ranges around it, as in the `range` of other tables. */
    range: "text",
    start_ns: "long",
    /** Null if it never ended. A mark ends as it starts. */
    end_ns: "long?",
  },
} as const;
