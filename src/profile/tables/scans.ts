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
export const HOLDER_KINDS = ["variables", "thread-locals", "stack", "mapping", "epoll", "pointer"] as const;
