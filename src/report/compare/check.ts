import type { BudgetResult, Culprit, Verdict } from "../../analysis/compare/verdict.ts";
import { counted, formatCount } from "../../analysis/units.ts";
import { figure, signed, signedShare } from "../figures.ts";
import { warningsBlock } from "../findings.ts";
import { functionName, whereIs } from "../names.ts";
import { type Column, table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { joinBlocks } from "../text.ts";

/** The figure against its limit, in a phrase. */
export function outcomeOf({ unit, value, limit, baseline, budget, estimated, passed }: BudgetResult): string {
  const shown = figure(unit, value, estimated);
  const excess = passed ? "" : ` by ${figure(unit, value - limit, estimated)}`;
  const against = `${passed ? "within" : "over"} ${baseline === null ? figure(unit, limit) : budget}${excess}`;
  if (baseline === null) return `${shown}, ${against}`;
  const change = signedShare(value - baseline, baseline) || signed(unit, value - baseline);
  return `${shown} (${value === baseline ? "as before" : `${change} from ${figure(unit, baseline)}`}), ${against}`;
}

export function culpritLines(terminal: Terminal, result: BudgetResult, indent: string): string[] {
  const { unit, baseline, estimated, responsible } = result;
  const columns: Column<Culprit>[] = [
    { title: "", cell: ({ rule, amount }) => rule ?? (baseline === null ? figure : signed)(unit, amount, estimated) },
    { title: "", cell: functionName, text: "start" },
    { title: "", cell: (culprit) => whereIs(terminal, culprit), text: "end", paint: terminal.dim },
  ];
  return table(terminal, columns, responsible, indent);
}

export function renderCheck(terminal: Terminal, { results, warnings }: Verdict): string {
  const width = Math.max(...results.map((result) => result.figure.length));
  const failed = results.filter(({ passed }) => !passed).length;
  const all = counted(results.length, "budget");
  return joinBlocks([
    results.flatMap((result) => [
      `${result.passed ? "ok  " : terminal.alarm("OVER")}  ${result.figure.padEnd(width)}  ${outcomeOf(result)}`,
      ...culpritLines(terminal, result, "        "),
    ]),
    warningsBlock(terminal, warnings, 2),
    [failed > 0 ? terminal.alarm(`${formatCount(failed)} of ${all} exceeded`) : terminal.bold(`${all} met`)],
  ]);
}
