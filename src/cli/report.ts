import { type Command, Option } from "commander";
import { quoted } from "../shell.ts";
import { addReadingOptions, type ReadingOptions } from "./reading-options.ts";

interface Options extends ReadingOptions {
  short: boolean;
  verbose: boolean;
  output?: string;
  allocatorModel?: string;
}

async function report(path: string, options: Options): Promise<void> {
  const { printFromSelection } = await import("./reading.ts");
  const { renderReport, reportJson } = await import("../report/report.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { readModel } = await import("../allocator-model/store.ts");
  const allocatorModel = options.allocatorModel === undefined ? undefined : readModel(options.allocatorModel);
  const ledger = { allocatorModel, everyCall: options.verbose };
  const terminal = terminalOf(options.output === undefined ? process.stdout : {}, process.env);
  const length = options.short ? "short" : options.verbose ? "verbose" : "normal";
  await printFromSelection(
    path,
    options,
    (selection) =>
      options.json
        ? reportJson(selection, ledger)
        : renderReport(terminal, selection, {
            length,
            blame: options.blame,
            shellPath: quoted(path),
            ledger,
          }),
    options.output,
  );
}

export function register(program: Command): void {
  const command = program
    .command("report")
    .description("say where the memory went, and what to change")
    .argument("<profile>", "the folder that `run` wrote")
    .addOption(new Option("--short", "only the essentials, as `run` prints them").conflicts("verbose"))
    .option("--verbose", "every space, finding and warning, every CUDA memory call, and longer lists")
    .option("-o, --output <file>", "save the report in this file")
    .option("--allocator-model <file>", "predict the run on the card of this model, which `probe` wrote");
  addReadingOptions(command).action(report);
}
