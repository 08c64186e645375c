import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { errorCode, UserError } from "../errors.ts";
import { makeFolder } from "../make-folder.ts";
import { addReadingOptions, type ReadingOptions, repeated } from "./reading-options.ts";

interface Options extends ReadingOptions {
  max?: string[];
  budget?: string[];
  baseline?: string;
  junit?: string;
}

const OVER_BUDGET = 1;

function writeJunit(path: string, xml: string): void {
  try {
    makeFolder(dirname(path));
    writeFileSync(path, xml);
  } catch (error) {
    throw new UserError(`cannot write ${path} (${errorCode(error)}); give --junit a file that you can write`);
  }
}

async function check(path: string, options: Options): Promise<void> {
  const { checkBudgets, parseBudget, readBudgets } = await import("../analysis/compare/budgets.ts");
  const budgets = [...(options.budget ?? []).flatMap(readBudgets), ...(options.max ?? []).map(parseBudget)];
  checkBudgets(budgets, options.baseline !== undefined);
  const { judge } = await import("../analysis/compare/verdict.ts");
  const { renderCheck } = await import("../report/compare/check.ts");
  const { junitXml } = await import("../report/compare/junit.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  const { measureProfile } = await import("./measuring.ts");
  const run = await measureProfile(path, options);
  const baseline = options.baseline === undefined ? undefined : await measureProfile(options.baseline, options);
  const verdict = judge(budgets, run, baseline);
  // Set first, since a reader that closes the pipe ends the process.
  if (!verdict.passed) process.exitCode = OVER_BUDGET;
  process.stdout.write(
    options.json ? harmlessJson(verdict) : renderCheck(terminalOf(process.stdout, process.env), verdict),
  );
  if (options.junit !== undefined) writeJunit(options.junit, junitXml(path, verdict));
}

export function register(program: Command): void {
  const command = program
    .command("check")
    .description("hold a run to budgets; exit 1 if it exceeds one")
    .argument("<profile>", "the folder that `run` wrote")
    .option("--max <figure=limit>", "a budget, such as heap.peakBytes=2GiB or heap.count=+5% (repeatable)", repeated)
    .option("--budget <file>", "budgets, one a line (repeatable)", repeated)
    .option("--baseline <profile>", "the run that growth counts from; without a budget on growth, 10% is allowed")
    .option("--junit <file>", "also write the results as JUnit XML")
    .addHelpText(
      "after",
      `\nFigures:
  SPACE.peakBytes, .count, .bytes, .leakedBytes, .leakedCount, .failedCount    SPACE is heap, device, pool...
  transfers.DIRECTION.count, .bytes, .timeNs                                   DIRECTION is h2d, d2h, d2d...
  kernels.count, kernels.timeNs, memsets.count, memsets.bytes, resident.peakBytes, findings.count`,
    );
  addReadingOptions(command).action(check);
}
