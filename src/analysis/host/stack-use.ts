import type { Selection } from "../selection.ts";
import type { Place } from "../sites.ts";

/** One function's part of a thread's deepest stack, all its recursive calls together. */
export interface StackFrameRow extends Place {
  bytes: number;
  host: string;
  pid: number;
  thread: number;
  name: string;
  /** The whole of that stack. */
  stackBytes: number;
  stackExact: boolean;
}

/** Inlined functions have no frame of their own, so a frame counts for the outermost. Largest first. */
export function stackFrames({ database }: Selection, minStackBytes = 0): Promise<StackFrameRow[]> {
  return database.rows(`
    WITH outermost AS (SELECT DISTINCT ON (frame_id) * FROM locations ORDER BY inline_depth DESC)
    SELECT function, file, arg_max(line, u.bytes) AS line, module, sum(u.bytes) AS bytes, host, pid, thread, name,
      stack_bytes AS "stackBytes", stack_exact AS "stackExact"
    FROM stack_use u JOIN outermost USING (frame_id) JOIN threads USING (process_id, thread)
    JOIN selected_processes USING (process_id)
    WHERE stack_bytes >= ${minStackBytes} GROUP BY ALL ORDER BY 5 DESC, pid, thread, function`);
}
