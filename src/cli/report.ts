import { type Command, Option } from "commander";
import { quoted } from "../launch/shell.ts";
import { addReadingOptions, type ReadingOptions } from "./reading-options.ts";

interface Options extends ReadingOptions {
  short: boolean;
  verbose: boolean;
}

async function report(path: string, options: Options): Promise<void> {
  const { printFromSelection } = await import("./reading.ts");
  const { renderReport, reportJson } = await import("../report/report.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const length = options.short ? "short" : options.verbose ? "verbose" : "normal";
  await printFromSelection(path, options, (selection) =>
    options.json
      ? reportJson(selection)
      : renderReport(terminalOf(process.stdout, process.env), selection, {
          length,
          blame: options.blame,
          shellPath: quoted(path),
        }),
  );
}

export function register(program: Command): void {
  const command = program
    .command("report")
    .description("say where the memory went, and what to change")
    .argument("<profile>", "the folder that `run` wrote")
    .addOption(new Option("--short", "only the essentials, as `run` prints them").conflicts("verbose"))
    .option("--verbose", "every space, finding and warning, and longer lists");
  addReadingOptions(command).action(report);
}
