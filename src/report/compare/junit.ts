import { type BudgetResult, isExceeded, type Verdict } from "../../analysis/compare/verdict.ts";
import { terminalOf } from "../terminal.ts";
import { culpritLines, outcomeOf } from "./check.ts";
import { type TestCase, testSuite } from "./junit-xml.ts";

function testCase(result: BudgetResult): TestCase {
  const name = `${result.figure} <= ${result.budget}`;
  const outcome = `${result.figure} is ${outcomeOf(result)}`;
  if (result.passed) return { name, lines: [outcome] };
  if (!isExceeded(result)) {
    const lines = [outcome, ...result.gaps.map(({ message }) => message)];
    return { name, problem: { element: "error", type: "gap" }, lines };
  }
  const lines = [outcome, ...culpritLines(terminalOf({ columns: 1000 }, {}), result, "")];
  return { name, problem: { element: "failure", type: "over-budget" }, lines };
}

/** One test case for each budget. */
export function junitXml(profile: string, { results, warnings }: Verdict): string {
  const notes = warnings.map(({ message }) => `warning: ${message}`);
  return testSuite(profile, results.map(testCase), notes);
}
