import { canBeAccepted } from "../../analysis/compare/gaps.ts";
import { type BudgetResult, type Culprit, isExceeded, type Verdict } from "../../analysis/compare/verdict.ts";
import { counted, formatCount } from "../../analysis/units.ts";
import { figure, signed, signedShare } from "../figures.ts";
import { warningsBlock } from "../findings.ts";
import { functionName, whereIs } from "../names.ts";
import { type Column, table } from "../table.ts";
import type { Terminal } from "../terminal.ts";
import { joinBlocks } from "../text.ts";

/** The figure against its limit, in a phrase. */
export function outcomeOf(result: BudgetResult): string {
  const { unit, value, limit, baseline, budget, estimated, gaps } = result;
  const shown = figure(unit, value, estimated);
  const excess = value > limit ? ` by ${figure(unit, value - limit, estimated)}` : "";
  const doubt = gaps.length > 0 && !isExceeded(result) ? `, but incomplete: ${codesOf(gaps).join(", ")}` : "";
  const against = `${excess ? "over" : "within"} ${baseline === null ? figure(unit, limit) : budget}${excess}${doubt}`;
  if (baseline === null) return `${shown}, ${against}`;
  const change = signedShare(value - baseline, baseline) || signed(unit, value - baseline);
  return `${shown} (${value === baseline ? "as before" : `${change} from ${figure(unit, baseline)}`}), ${against}`;
}

const codesOf = (gaps: BudgetResult["gaps"]): string[] => [...new Set(gaps.map(({ code }) => code))];

/** Why a check that exceeds no budget still does not pass, and what to do. */
export function gapsMessage({ results }: Verdict): string {
  const gaps = results.flatMap((result) => result.gaps);
  const fatal = gaps.find(({ code }) => !canBeAccepted(code));
  const options = codesOf(gaps).map((code) => `--accept ${code}`);
  const remedy = fatal ? "" : `. To judge what was seen, add ${options.join(" ")}`;
  return `the profile is incomplete, so it cannot pass: ${(fatal ?? gaps[0]!).message.replace(/\.$/, "")}${remedy}`;
}

export function culpritLines(terminal: Terminal, result: BudgetResult, indent: string): string[] {
  const { unit, baseline, estimated, responsible } = result;
  const columns: Column<Culprit>[] = [
    { title: "", cell: ({ rule, amount }) => rule ?? (baseline === null ? figure : signed)(unit, amount, estimated) },
    { title: "", cell: functionName, text: "name" },
    { title: "", cell: (culprit) => whereIs(terminal, culprit), text: "end", paint: terminal.dim },
  ];
  return table(terminal, columns, responsible, indent);
}

export function renderCheck(terminal: Terminal, { results, warnings }: Verdict): string {
  const width = Math.max(...results.map((result) => result.figure.length));
  const exceeded = results.filter(isExceeded).length;
  const unjudged = results.filter(({ passed }) => !passed).length - exceeded;
  const all = counted(results.length, "budget");
  const problems = [
    exceeded > 0 && `${formatCount(exceeded)} of ${all} exceeded`,
    unjudged > 0 && `${formatCount(unjudged)} of ${all} not judged`,
  ].filter(Boolean);
  const mark = (result: BudgetResult): string => terminal.alarm(isExceeded(result) ? "OVER" : "GAP ");
  return joinBlocks([
    results.flatMap((result) => [
      `${result.passed ? "ok  " : mark(result)}  ${result.figure.padEnd(width)}  ${outcomeOf(result)}`,
      ...culpritLines(terminal, result, "        "),
    ]),
    warningsBlock(terminal, warnings, 2),
    [problems.length > 0 ? terminal.alarm(problems.join(", ")) : terminal.bold(`${all} met`)],
  ]);
}
