import type { Selection } from "../selection.ts";
import type { TopQuestion } from "../top-question.ts";
import { methodNotes, numaMethod } from "./method.ts";
import { isNumaMetric } from "./metrics.ts";
import { bindings } from "./threads.ts";
import { groupNuma } from "./top.ts";
import type { NumaGrouping } from "./views.ts";

/** The rows of `top` for a NUMA question. Each says how it came about, since JSON has no room for notes. */
export async function numaRows(
  selection: Selection,
  { by, blame, sort: asked, limit }: TopQuestion,
): Promise<{ rows: object[]; sort: string | undefined; notes: string[] }> {
  const method = await numaMethod(selection);
  if (!method) return { rows: [], sort: asked, notes: ["NUMA was not traced; run with --trace numa."] };
  const { simulated, exact } = method;
  const notes = methodNotes(method);
  if (by === "binding") {
    const rows = (await bindings(selection, limit)).map((row) => ({ ...row, simulated }));
    return { rows, sort: undefined, notes: simulated ? notes.slice(0, 1) : [] };
  }
  const sort = isNumaMetric(asked) ? asked : "crossNodeAccesses";
  const groups = await groupNuma(selection, { by: by as NumaGrouping, blame, sort, limit });
  return { rows: groups.map((row) => ({ ...row, simulated, exact })), sort, notes };
}
