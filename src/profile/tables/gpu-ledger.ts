/** What the driver reported about each GPU's memory, and what `tidemark probe` knew of it. */

const card = { process_id: "long", device: "int" } as const;

export const GPU_LEDGER_TABLES = {
  /** A row whenever the memory in use on the whole card was seen to have changed. */
  gpu_usage: {
    ...card,
    time_ns: "long",
    used_bytes: "long",
    /**
     * The kind of call that had just returned: context, module, stream, graph, allocation or pool. It is `start` before
     * the process had a context on the card, and null between calls.
     */
    cause: "text?",
    /** The driver's function. `call_id` is the program's call that it was part of. */
    call_name: "text?",
    call_id: "long?",
    /** What the driver charges to this process. `other_bytes` is what it charges to the others that it lists. */
    own_bytes: "long?",
    other_bytes: "long?",
  },
  /** A process's first 1,000 CUDA calls that asked for no block, and failed for lack of memory. */
  gpu_refused_calls: { process_id: "long", device: "int?", time_ns: "long", name: "text", stack_id: "long?" },
  /** A card's driver. `allocator_model` is the JSON that `probe` had saved for both when the profile was first read. */
  gpu_drivers: { ...card, driver: "text", allocator_model: "text?" },
  /** That model's bandwidths. `host_kind` is pinned or pageable, and null for d2d. */
  gpu_bandwidths: { ...card, direction: "text", host_kind: "text?", bytes_per_second: "double" },
} as const;
