import { type Command, InvalidArgumentError, Option } from "commander";
import { BLAMES, type Blame } from "../analysis/blame/blame.ts";
import { readSuppressions } from "../analysis/blame/suppressions.ts";
import type { SelectionOptions } from "../analysis/selection.ts";

export interface SelectionFlags {
  blame: Blame;
  process?: number;
  rank?: number;
  exe?: string;
  device?: number;
  userCode?: string[];
  skipFrames?: string[];
  suppressions?: string[];
}

export interface ReadingOptions extends SelectionFlags {
  json: boolean;
}

export const repeated = (value: string, earlier: string[] = []): string[] => earlier.concat(value);

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text.trim())) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

/** The options that every command which reads a profile takes. */
export function addSelectionOptions(command: Command): Command {
  return command
    .option("--process <pid>", "only this process", wholeNumber)
    .option("--rank <n>", "only this rank", wholeNumber)
    .option("--exe <glob>", "only processes of this executable")
    .option("--device <n>", "only this GPU", wholeNumber)
    .addOption(
      new Option("--blame <whom>", "your innermost line, or the direct caller").choices(BLAMES).default("user"),
    )
    .option("--user-code <glob>", "count these files, binaries or functions as yours (repeatable)", repeated)
    .option("--skip-frames <glob>", "never blame these files, binaries or functions (repeatable)", repeated)
    .option("--suppressions <file>", "leaks to leave out, in LeakSanitizer's format (repeatable)", repeated);
}

/** Those, for a command that prints its answer. */
export function addReadingOptions(command: Command): Command {
  return addSelectionOptions(command).option("--json", "print JSON", false);
}

export function selectionOptions(options: SelectionFlags): SelectionOptions {
  const { process: pid, rank, exe, device, userCode, skipFrames } = options;
  return {
    pid,
    rank,
    exe,
    device,
    userCode,
    skipFrames,
    suppressions: options.suppressions?.flatMap(readSuppressions),
  };
}
