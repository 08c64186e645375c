/** The scans for pointers, and who held the blocks that they reached. */

export const SCAN_CAUSES = ["exit", "before-destructors", "signal", "failure", "request"] as const;
export const SCAN_OUTCOMES = [
  "crashed",
  "complete",
  "out-of-time",
  "no-memory",
  "threads-running",
  "forbidden",
  "no-proc",
] as const;
export const HOLDER_KINDS = ["variables", "thread-locals", "stack", "mapping", "epoll", "pointer", "python"] as const;

export const SCAN_TABLES = {
  /** `scan` numbers the scans of a process. Only a complete one has holders. */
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
  /** A tree for each scan. `holder` numbers the rows of a process, and `path` is the names from the root down. */
  holders: {
    process_id: "long",
    scan: "int",
    holder: "int",
    parent: "int?",
    kind: "text",
    name: "text",
    path: "text",
    /** Of a stack frame. */
    stack_id: "long?",
    /** Of a variable that has no symbol. */
    module_id: "long?",
    address: "long?",
  },
  /** The blocks of one site that a holder keeps, without those of its children. */
  held_blocks: { process_id: "long", holder: "int", site: "int", count: "long", bytes: "long" },
} as const;
