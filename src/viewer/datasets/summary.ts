import type { Finding } from "../../analysis/findings/finding.ts";
import { findAll } from "../../analysis/findings/index.ts";
import type { Selection } from "../../analysis/selection.ts";
import { type Figures, figures } from "../../analysis/summary.ts";
import { hostLevels } from "../../analysis/timeline.ts";
import { parseMoment } from "../../analysis/window.ts";
import { deathNotice } from "../../report/sections/overview.ts";
import { terminalOf } from "../../report/terminal.ts";

/** The figures of `report --json`, and why the job was killed, if it was. */
export async function loadSummary(selection: Selection): Promise<Figures & { death: string }> {
  const summary = await figures(selection, await hostLevels(selection));
  return { ...summary, death: deathNotice(terminalOf({ isTTY: false }, {}), summary).join(" ") };
}

/** `namedNs` is the moment that the advice tells the reader to look at, if it names one. */
export async function loadFindings(selection: Selection): Promise<(Finding & { namedNs: number | null })[]> {
  return (await findAll(selection)).map((finding) => {
    const time = /--at (\d[\d.]*(?:[nµm]?s|min|h))`/.exec(finding.advice)?.[1];
    return { ...finding, namedNs: time ? selection.originNs + Number(parseMoment(time)) : null };
  });
}
