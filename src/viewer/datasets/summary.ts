import type { Selection } from "../../analysis/selection.ts";
import { type Figures, figures } from "../../analysis/summary.ts";
import { hostLevels } from "../../analysis/timeline.ts";
import { deathNotice } from "../../report/sections/overview.ts";
import { terminalOf } from "../../report/terminal.ts";

/** The figures of `report --json`, and why the job was killed, if it was. */
export async function loadSummary(selection: Selection): Promise<Figures & { death: string }> {
  const summary = await figures(selection, await hostLevels(selection));
  return { ...summary, death: deathNotice(terminalOf({ isTTY: false }, {}), summary).join(" ") };
}
