import type { Command } from "commander";
import { addReadingOptions, type ReadingOptions, wholeNumber } from "./reading-options.ts";

async function diff(before: string, after: string, options: ReadingOptions & { limit: number }): Promise<void> {
  const { compare } = await import("../analysis/compare/compare.ts");
  const { renderDiff } = await import("../report/compare/diff.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  const { measureProfile } = await import("./measuring.ts");
  const comparison = compare(await measureProfile(before, options), await measureProfile(after, options));
  process.stdout.write(
    options.json
      ? harmlessJson(comparison)
      : renderDiff(terminalOf(process.stdout, process.env), comparison, { before, after, limit: options.limit }),
  );
}

export function register(program: Command): void {
  const command = program
    .command("diff")
    .description("say what changed between two runs, down to the line")
    .argument("<before>", "the earlier profile")
    .argument("<after>", "the later profile")
    .option("--limit <n>", "the most rows of each list; 0 for all, as in JSON", wholeNumber, 5);
  addReadingOptions(command).action(diff);
}
