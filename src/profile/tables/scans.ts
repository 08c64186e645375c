/** The scans for pointers, and who held the blocks that they reached. */

export const SCAN_CAUSES = [
  "exit",
  "before-destructors",
  "signal",
  "failure",
  "request",
  "detach",
  "pool",
  "before-atexit",
] as const;
export const EXIT_CAUSES = ["exit", "before-destructors"];
/** After a scan of the host with one of these causes, the program goes on. */
export const EARLY_CAUSES = ["failure", "request", "before-atexit"];
/** A scan whose cause is `pool` finds the holders of a framework's blocks, and judges nothing on the host. */
export const HOST_SCANS = "(FROM scans WHERE cause <> 'pool')";
export const SCAN_OUTCOMES = [
  "crashed",
  "complete",
  "out-of-time",
  "no-memory",
  "threads-running",
  "no-ptrace",
  "forbidden",
  "no-proc",
] as const;
export const HOLDER_KINDS = [
  "variables",
  "thread-locals",
  "stack",
  "mapping",
  "epoll",
  "pointer",
  "python",
  "collector",
] as const;

/** Whether so many bytes that wait for Python's cycle collector are worth a word. */
export const isMuchGarbage = (bytes: number, ofBytes: number): boolean => bytes >= Math.max(16 * 2 ** 20, ofBytes / 5);

export const SCAN_TABLES = {
  /**
   * A scan of a process. Only one whose `outcome` is `complete` has holders. One whose `cause` is `pool` finds only
   * the holders of tensors. With `is_lower_bound`, freed memory counted as a root.
   */
  scans: {
    process_id: "long",
    scan: "int",
    cause: "text",
    outcome: "text",
    time_ns: "long",
    duration_ns: "long",
    live_bytes: "long",
    is_lower_bound: "bool",
  },
  /**
   * What held blocks at a scan. Its path is `name` followed by `fields`, unless the frame of `stack_id`, or the row of
   * `chain_names` with its `module_id` and `chain`, gives a better one.
   */
  holders: {
    process_id: "long",
    scan: "int",
    holder: "int",
    kind: "text",
    name: "text",
    fields: "text",
    stack_id: "long?",
    module_id: "long?",
    chain: "text?",
  },
  /**
   * The names along a `chain`: the offsets of pointers that lead from a module's variables into the heap. `bytes` is
   * the most that it held.
   */
  chain_names: { module_id: "long", chain: "text", bytes: "long", variable: "text?", fields: "text" },
  /** The blocks of one site that a holder keeps. */
  held_blocks: { process_id: "long", holder: "int", site: "int", count: "long", bytes: "long" },
  /**
   * A measurement of what waited for Python's cycle collector. With `is_rising`, the program was asking for more
   * memory, and `earlier_bytes` were live when the check before was due.
   */
  cycle_checks: {
    process_id: "long",
    cycle_check: "int",
    space: "text",
    time_ns: "long",
    is_rising: "bool",
    live_bytes: "long",
    earlier_bytes: "long",
  },
  /** The blocks of one site that only garbage kept. `cycle` names its types. */
  cycle_blocks: { process_id: "long", cycle_check: "int", site: "int", cycle: "text", count: "long", bytes: "long" },
} as const;
