import type { Selection } from "../../analysis/selection.ts";
import { type Summary, summarise } from "../../analysis/summary.ts";
import { hostLevels } from "../../analysis/timeline.ts";
import { deathNotice } from "../../report/overview.ts";
import { terminalOf } from "../../report/terminal.ts";

/** What `report --json` prints, and why the job was killed, if it was. */
export async function loadSummary(selection: Selection): Promise<Summary & { death: string }> {
  const summary = await summarise(selection, await hostLevels(selection));
  return { ...summary, death: deathNotice(terminalOf({ isTTY: false }, {}), summary).join(" ") };
}
