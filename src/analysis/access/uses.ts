import { inScope } from "../gpu/scope.ts";
import { perSelection } from "../per-selection.ts";

/**
 * Fills `timed_uses`: the rows of `access_uses` with their work. In one query with the blocks, DuckDB may first join
 * work to blocks by their process alone.
 */
export const loadUses = perSelection(async (selection) => {
  await selection.database.run(`
    CREATE TEMP TABLE timed_uses AS
    SELECT u.*, kind, kernel_id, device, stack_id AS work_stack_id, start_ns AS time_ns,
      coalesce(end_ns, start_ns) AS done_ns
    FROM access_uses u JOIN ${inScope(selection, "access_work")} USING (process_id, work_id)`);
});
