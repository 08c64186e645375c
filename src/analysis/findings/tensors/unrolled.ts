/** How long the forward passes were, in a program that calls its model many times in each. */
import { max } from "d3-array";
import { number, typed } from "../../../profile/typed-sql.ts";
import type { Selection } from "../../selection.ts";
import type { Failure } from "./situation.ts";

/**
 * The most calls that a backward pass had gone through before the refusal, or null if none had. The refused pass made
 * `calls`. Each module that is called from outside counts as a pass, so one call may take several.
 */
export async function mostEarlierCalls(
  { database }: Selection,
  { processId, timeNs, pass }: Failure,
  calls: number,
): Promise<number | null> {
  const columns = {
    first: number("min(first_pass) FILTER (phase = 'forward')").orNull,
    last: number("min(first_pass) FILTER (phase = 'backward')").orNull,
  };
  const rounds = await database.select(typed`
    SELECT ${columns} FROM (
      SELECT *, count(*) FILTER (phase = 'forward' AND before = 'backward') OVER (ORDER BY start_ns) AS round FROM (
        SELECT *, lag(phase) OVER (ORDER BY start_ns) AS before FROM training_phases
        WHERE process_id = ${processId} AND start_ns <= ${timeNs} AND step NOTNULL AND phase IN ('forward', 'backward')))
    GROUP BY round ORDER BY round`);
  const passes = rounds.map(({ first, last }) => (first === null ? 0 : (last ?? pass ?? first) - first + 1));
  const perCall = Math.max(Math.round((passes.at(-1) ?? 0) / calls), 1);
  const most = max(passes.slice(0, -1));
  return most ? Math.round(most / perCall) : null;
}
