import { flag, number, type Result, stored, text, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";

/** One function's part of a thread's deepest stack, all its recursive calls together. */
const STACK_FRAME = {
  function: text().orNull,
  file: text().orNull,
  line: number("arg_max(line, u.bytes)").orNull,
  module: text().orNull,
  bytes: number("sum(u.bytes)"),
  ...stored("processes", "host", "pid"),
  ...stored("threads", "thread", "name"),
  /** The whole of that stack. */
  stackBytes: number(),
  stackExact: flag(),
};
export type StackFrameRow = Result<typeof STACK_FRAME>;

/** Inlined functions have no frame of their own, so a frame counts for the outermost. Largest first. */
export function stackFrames({ database }: Selection, minStackBytes = 0): Promise<StackFrameRow[]> {
  return database.select(typed`
    WITH outermost AS (SELECT DISTINCT ON (frame_id) * FROM locations ORDER BY inline_depth DESC)
    SELECT ${STACK_FRAME} FROM stack_use u JOIN outermost USING (frame_id) JOIN threads USING (process_id, thread)
    JOIN selected_processes USING (process_id)
    WHERE stack_bytes >= ${minStackBytes} GROUP BY ALL ORDER BY 5 DESC, pid, thread, function`);
}
