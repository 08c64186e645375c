import { installedCodeNotice } from "../../analysis/findings/unjudged.ts";
import type { Selection } from "../../analysis/selection.ts";
import { type Figures, figures } from "../../analysis/summary.ts";
import { hostLevels } from "../../analysis/timeline.ts";
import { deathNotice } from "../../report/sections/overview.ts";
import { terminalOf } from "../../report/terminal.ts";

/** The figures of `report --json`, and the report's notices, which are empty where they do not apply. */
export interface NotedFigures extends Figures {
  /** Why the job was killed. */
  death: string;
  installedCode: string;
}

export async function loadSummary(selection: Selection): Promise<NotedFigures> {
  const summary = await figures(selection, await hostLevels(selection));
  const death = deathNotice(terminalOf({ isTTY: false }, {}), summary).join(" ");
  return { ...summary, death, installedCode: (await installedCodeNotice(selection, summary.warnings)) ?? "" };
}
