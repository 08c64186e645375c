import type { Finding } from "../analysis/findings/finding.ts";
import { counted, formatBytes, formatDuration } from "../analysis/units.ts";
import type { Warning } from "../analysis/warnings.ts";
import { functionName, whereIs } from "./names.ts";
import type { Terminal } from "./terminal.ts";
import { clip, harmless, paragraph } from "./text.ts";

/** A finding stands for the others at its line, and each rule has its turn before any has a second. */
function mostTelling(findings: Finding[], limit: number): Finding[] {
  if (!Number.isFinite(limit)) return findings;
  const samePlace = (a: Finding, b: Finding): boolean =>
    a.function === b.function && a.file === b.file && a.line === b.line;
  const distinct = findings.filter((finding) => findings.find((other) => samePlace(finding, other)) === finding);
  const turn = (finding: Finding): number => distinct.filter(({ rule }) => rule === finding.rule).indexOf(finding);
  const chosen = distinct.toSorted((a, b) => turn(a) - turn(b)).slice(0, limit);
  return distinct.filter((finding) => chosen.includes(finding));
}

export function findingsBlock(terminal: Terminal, findings: Finding[], limit: number): string[] {
  const { bold, dim, warning, alarm, width } = terminal;
  if (findings.length === 0) return [dim("No findings.")];
  const shown = mostTelling(findings, limit);
  const more =
    shown.length < findings.length ? dim(`  ${shown.length} of ${findings.length}; report --verbose shows all`) : "";
  const lines = shown.flatMap((finding) => {
    const { rule, savingBytes, savingNs, estimated } = finding;
    const savings = [
      savingBytes && `${estimated ? "~" : ""}${formatBytes(savingBytes)}`,
      savingNs && `~${formatDuration(savingNs)}`,
    ].filter(Boolean);
    const place = [functionName(finding), whereIs(terminal, finding)].map((text) =>
      clip(harmless(text), width / 3, "end"),
    );
    const title = [
      (rule === "out-of-memory" ? alarm : warning)(rule),
      place[0] && bold(place[0]),
      place[1],
      savings.length > 0 && dim(`saves up to ${savings.join(" and ")}`),
    ];
    return [
      `  ${title.filter(Boolean).join("  ")}`,
      ...paragraph(finding.evidence, width, "    "),
      ...paragraph(finding.advice, width, "    → ", "      "),
    ];
  });
  return [bold("Findings") + more, ...lines];
}

/** Every kind of warning is shown, each at most `limit` times. */
export function warningsBlock(terminal: Terminal, warnings: Warning[], limit: number): string[] {
  return [...new Set(warnings.map(({ code }) => code))].flatMap((code) => {
    const alike = warnings.filter((warning) => warning.code === code);
    const texts = alike.slice(0, limit).map(({ message, processCount }) => {
      return `warning: ${message}${processCount > 1 ? ` (${counted(processCount, "process", "processes")})` : ""}`;
    });
    if (alike.length > limit)
      texts.push(`${texts.pop()} (and ${alike.length - limit} more like it; see report --verbose)`);
    return texts.flatMap((text) => paragraph(text, terminal.width, "", "  ").map(terminal.warning));
  });
}
