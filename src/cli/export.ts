import { type Command, Option } from "commander";
import { checkQuestion, VIEWS } from "../analysis/top-question.ts";
import { UserError } from "../errors.ts";
import type { Exporter, ExportOptions } from "../formats/export/exporter.ts";
import { addSelectionOptions, repeated, type SelectionFlags } from "./reading-options.ts";
import { addQuestionOptions } from "./top.ts";

interface Format {
  summary: string;
  /** Which of the options that only some formats take. */
  takes: (keyof ExportOptions)[];
  load: () => Promise<{ exporter: Exporter }>;
  alwaysGzipped?: boolean;
}

const OF_STACKS: Format["takes"] = ["space", "metric", "at", "from", "to"];

const FORMATS: Record<string, Format> = {
  html: {
    summary: "the viewer as one file, which opens from disk",
    takes: ["sources", "sourceMap"],
    load: () => import("../formats/export/html.ts"),
  },
  pprof: {
    summary: "stacks, for go tool pprof and its kind",
    takes: OF_STACKS,
    load: () => import("../formats/export/pprof.ts"),
    alwaysGzipped: true,
  },
  speedscope: {
    summary: "flame graphs, for speedscope",
    takes: [...OF_STACKS, "by"],
    load: () => import("../formats/export/speedscope.ts"),
  },
  folded: {
    summary: "a stack to a line, for flamegraph.pl",
    takes: [...OF_STACKS, "by"],
    load: () => import("../formats/export/folded.ts"),
  },
  callgrind: {
    summary: "lines and calls, for KCachegrind and callgrind_annotate",
    takes: OF_STACKS,
    load: () => import("../formats/export/callgrind.ts"),
  },
  massif: {
    summary: "snapshots over time, for ms_print and massif-visualizer",
    takes: ["space"],
    load: () => import("../formats/export/massif.ts"),
  },
  chrome: {
    summary: "the timeline, for Perfetto and chrome://tracing",
    takes: [],
    load: () => import("../formats/export/chrome.ts"),
  },
  csv: {
    summary: "each transfer, or any table of `top`, for spreadsheets",
    takes: ["table", "by", "space", "sort", "limit", "inclusive", "at", "from", "to"],
    load: () => import("../formats/export/csv.ts"),
  },
  "nsys-sqlite": {
    summary: "the GPU's events, for SQL that was written for Nsight Systems' exports",
    takes: [],
    load: () => import("../formats/export/nsys-sqlite.ts"),
  },
};

type Options = SelectionFlags & ExportOptions & { format: string; output: string };

function checkOptions(options: Options, command: Command): void {
  for (const option of command.options) {
    const name = option.attributeName() as keyof ExportOptions;
    const takers = Object.keys(FORMATS).filter((format) => FORMATS[format]!.takes.includes(name));
    if (takers.length > 0 && command.getOptionValueSource(name) === "cli" && !takers.includes(options.format)) {
      throw new UserError(`${option.long} does not go with --format ${options.format}, only with ${takers.join(", ")}`);
    }
  }
  checkQuestion({ ...options, by: options.by ?? "line" });
  if (options.output === "-" && process.stdout.isTTY) {
    throw new UserError("standard output is a terminal; pipe it to a program, or give a file with -o");
  }
}

async function exportProfile(path: string, options: Options, command: Command): Promise<void> {
  checkOptions(options, command);
  const format = FORMATS[options.format]!;
  const { printFromSelection } = await import("./reading.ts");
  const { warnings } = await import("../analysis/warnings.ts");
  const { writeOutput } = await import("../formats/export/output.ts");
  const { warningsBlock } = await import("../report/findings.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmless, paragraph } = await import("../report/text.ts");
  const { exporter } = await format.load();
  const terminal = terminalOf(process.stderr, process.env);
  const lines = options.output === "-" ? [] : [`Wrote ${harmless(options.output)}`];
  const note = (message: string): void => void lines.push(...paragraph(message, terminal.width));
  await printFromSelection(path, options, async (selection) => {
    const compressed = format.alwaysGzipped || options.output.endsWith(".gz");
    await writeOutput(options.output, compressed, (scratchFolder) =>
      exporter({ selection, options, note, scratchFolder }),
    );
    lines.push(...warningsBlock(terminal, await warnings(selection), 1));
    return "";
  });
  for (const line of lines) process.stderr.write(`${line}\n`);
}

export function register(program: Command): void {
  const summaries = Object.entries(FORMATS).map(([name, { summary }]) => `  ${name.padEnd(13)}${summary}`);
  const command = program
    .command("export")
    .description("write a profile in another tool's format")
    .argument("<profile>", "the folder that `run` wrote")
    .addOption(new Option("--format <format>", "see below").choices(Object.keys(FORMATS)).makeOptionMandatory())
    .requiredOption("-o, --output <file>", "the file to write, gzipped if it ends in .gz; - for standard output")
    .addOption(new Option("--by <view>", "what a row is, or a frame: function or line").choices(VIEWS))
    .addOption(
      new Option("--table <table>", "of csv (default: transfers, if any and without options of `top`)").choices([
        "transfers",
        "top",
      ]),
    )
    .option("--metric <metric>", "what stacks weigh: atPeakBytes (the default), bytes, count, leakedBytes...")
    .option("--no-sources", "embed no source file in the page")
    .option("--source-map <old=new>", "sources that were in OLD are now in NEW (repeatable)", repeated)
    .addHelpText("after", `\nFormats:\n${summaries.join("\n")}`);
  addSelectionOptions(addQuestionOptions(command)).action(exportProfile);
}
