import type { Command } from "commander";
import { metricsWithTotal } from "../analysis/metrics.ts";
import { UserError } from "../errors.ts";
import { addReadingOptions, type ReadingOptions, repeated } from "./reading-options.ts";

interface Options extends ReadingOptions {
  max?: string[];
  budget?: string[];
  baseline?: string;
  accept?: string[];
  junit?: string;
}

const OVER_BUDGET = 1;
const NOT_JUDGED = 2;

/** What the JUnit file must say if the command ends badly. Undefined once it has results that do not pass. */
let whyNotJudged: string | undefined = "check could not run; its output says why";

/** The file of `check --junit`, read from the bare words, since a bad option stops the parser before it gets there. */
function junitPathIn(words: string[]): string | undefined {
  const isCheck = words.find((word) => !word.startsWith("-")) === "check";
  const at = words.findLastIndex((word) => /^--junit(?:=|$)/.test(word));
  if (!isCheck || at < 0 || words.includes("--help") || words.includes("-h")) return undefined;
  const path = words[at] === "--junit" ? words[at + 1] : words[at]!.slice("--junit=".length);
  return path?.startsWith("-") ? undefined : path;
}

/** An earlier result goes at once, so that not even a kill leaves it. */
async function guardJunit(path: string): Promise<void> {
  const { recordError } = await import("./junit-file.ts");
  recordError(path, "check did not come to its end");
  process.on("exit", (status) => {
    if (status !== 0 && whyNotJudged !== undefined) recordError(path, whyNotJudged);
  });
}

async function check(path: string, options: Options): Promise<void> {
  const { checkBudgets, parseBudget, readBudgets } = await import("../analysis/compare/budgets.ts");
  const budgets = [...(options.budget ?? []).flatMap(readBudgets), ...(options.max ?? []).map(parseBudget)];
  checkBudgets(budgets, options.baseline !== undefined);
  const { parseAccepted } = await import("../analysis/compare/gaps.ts");
  const isAccepted = parseAccepted(options.accept ?? []);
  const { isExceeded, judge } = await import("../analysis/compare/verdict.ts");
  const { gapsMessage, renderCheck } = await import("../report/compare/check.ts");
  const { junitXml } = await import("../report/compare/junit.ts");
  const { writeJunit } = await import("./junit-file.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  const { measureProfile } = await import("./measuring.ts");
  const run = await measureProfile(path, options);
  const baseline = options.baseline === undefined ? undefined : await measureProfile(options.baseline, options);
  const verdict = judge(budgets, run, baseline, isAccepted);
  const isOver = verdict.results.some(isExceeded);
  // These come first, since a reader that closes the pipe ends the process.
  if (!verdict.passed) process.exitCode = isOver ? OVER_BUDGET : NOT_JUDGED;
  if (options.junit !== undefined) writeJunit(options.junit, junitXml(path, verdict));
  if (!verdict.passed) whyNotJudged = undefined;
  process.stdout.write(
    options.json ? harmlessJson(verdict) : renderCheck(terminalOf(process.stdout, process.env), verdict),
  );
  if (!verdict.passed && !isOver) throw new UserError(gapsMessage(verdict));
}

export function register(program: Command): void {
  const junit = junitPathIn(process.argv.slice(2));
  const guarded = junit === undefined ? Promise.resolve() : guardJunit(junit);
  const command = program
    .command("check")
    .description("hold a run to budgets; exit 1 if it exceeds one, and 2 if it cannot be judged")
    .argument("<profile>", "the folder that `run` wrote")
    .option("--max <figure=limit>", "a budget, such as heap.peakBytes=2GiB or heap.count=+5% (repeatable)", repeated)
    .option("--budget <file>", "budgets, one a line (repeatable)", repeated)
    .option("--baseline <profile>", "the run that growth counts from; without a budget on growth, 10% is allowed")
    .option(
      "--accept <code[:text]>",
      "pass despite this warning, or those of it that have the text (repeatable)",
      repeated,
    )
    .option("--junit <file>", "also write the results as JUnit XML")
    .addHelpText(
      "after",
      `\nFigures:
  SPACE.${["peakBytes", ...metricsWithTotal("budget")].join(", .")}    SPACE is heap, device, pool...
  transfers.DIRECTION.count, .bytes, .timeNs                                   DIRECTION is h2d, d2h, d2d...
  kernels.count, kernels.timeNs, memsets.count, memsets.bytes, resident.peakBytes, findings.count`,
    );
  addReadingOptions(command).action((path: string, options: Options) =>
    guarded
      .then(() => check(path, options))
      .catch((error: Error) => {
        whyNotJudged &&= error.message;
        throw error;
      }),
  );
}
