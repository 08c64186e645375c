import type { BudgetResult, Verdict } from "../../analysis/compare/verdict.ts";
import { terminalOf } from "../terminal.ts";
import { harmless } from "../text.ts";
import { culpritLines, outcomeOf } from "./check.ts";

/** XML has no way to write controls or the two noncharacters. */
function escaped(text: string): string {
  return harmless(text)
    .replace(/[\uFFFE\uFFFF]/g, "\uFFFD")
    .replace(/[&<>"]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

function testCase(result: BudgetResult): string {
  const start = `    <testcase classname="tidemark" name="${escaped(`${result.figure} <= ${result.budget}`)}">`;
  const outcome = escaped(`${result.figure} is ${outcomeOf(result)}`);
  const lines = culpritLines(terminalOf({ columns: 1000 }, {}), result, "").map(escaped);
  const body = result.passed
    ? `<system-out>${outcome}</system-out>`
    : `<failure type="over-budget" message="${outcome}">${[outcome, ...lines].join("\n")}</failure>`;
  return `${start}\n      ${body}\n    </testcase>`;
}

/** One test case for each budget, in the form that Jenkins, GitLab and others read. */
export function junitXml(profile: string, { results, warnings }: Verdict): string {
  const counts = `tests="${results.length}" failures="${results.filter(({ passed }) => !passed).length}" errors="0"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="tidemark" ${counts}>`,
    `  <testsuite name="${escaped(profile)}" ${counts}>`,
    ...results.map(testCase),
    `    <system-err>${warnings.map(({ message }) => escaped(`warning: ${message}`)).join("\n")}</system-err>`,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}
