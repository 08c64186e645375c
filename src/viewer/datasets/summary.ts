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

type Refusal = Pick<Finding, "space" | "function" | "file" | "line"> & { timeNs: number };

/** When memory ran out: at the line's first refusal, or else where the process that the finding names was killed. */
async function ranOutNs({ database, processes }: Selection, finding: Finding): Promise<number | null> {
  const victim = processes.findLast(({ pid }) => finding.evidence.startsWith(`Process ${pid} `));
  if (victim) return victim.endNs;
  const refusals = await database.rows<Refusal>(`
    SELECT space, function, file, line, min(f.first_ns) AS "timeNs" FROM failures f
    JOIN selected_sites s USING (process_id, site) JOIN locations l ON l.location = s.user_location GROUP BY ALL`);
  const keys = ["space", "function", "file", "line"] as const;
  return refusals.find((refusal) => keys.every((key) => refusal[key] === finding[key]))?.timeNs ?? null;
}

/** `namedNs` is the moment that the finding tells of, or that its advice tells the reader to look at. */
export async function loadFindings(selection: Selection): Promise<(Finding & { namedNs: number | null })[]> {
  const findings = [];
  for (const finding of await findAll(selection)) {
    const time = /--at (\d[\d.]*(?:[nµm]?s|min|h))`/.exec(finding.advice)?.[1];
    const toldNs = ["out-of-memory", "killed"].includes(finding.rule) ? await ranOutNs(selection, finding) : null;
    findings.push({ ...finding, namedNs: time ? selection.originNs + Number(parseMoment(time)) : toldNs });
  }
  return findings;
}
