import { text } from "../profile/typed-sql.ts";
import type { Scope } from "./selection.ts";

/** For each kind of figure: a table of the whole run, and the one that has it over time. */
const HISTORIES = {
  threads: ["thread_totals", "thread_history"],
  stacks: ["stack_use", "stack_history"],
  resizes: ["resizes", "resize_history"],
  sizes: ["sizes", "size_history"],
  numa: ["numa_touches", "numa_touch_history"],
};
export type HistoryName = keyof typeof HISTORIES;

/** What the profile has over time, besides its sites. Older and imported ones have less. */
export function historiesOf({ database }: Scope): Promise<HistoryName[]> {
  const kept = Object.entries(HISTORIES).map(
    ([name, [whole, history]]) =>
      `SELECT '${name}' AS name WHERE EXISTS (FROM ${history} LIMIT 1) OR NOT EXISTS (FROM ${whole} LIMIT 1)`,
  );
  return database.values(text<HistoryName>("name"), `FROM (${kept.join(" UNION ALL ")})`);
}
