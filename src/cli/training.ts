import { type Command, InvalidArgumentError } from "commander";
import type { BatchRun } from "../analysis/pools/batch-fit.ts";
import { UserError } from "../errors.ts";
import { parseSize } from "../sizes.ts";
import { addReadingOptions, type ReadingOptions, wholeNumber } from "./reading-options.ts";

async function showTraining(path: string, options: ReadingOptions & { limit: number }): Promise<void> {
  const { printFromSelection } = await import("./reading.ts");
  const { poolHolders, training, trainingSteps } = await import("../analysis/pools/training.ts");
  const { renderTraining } = await import("../report/training.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  await printFromSelection(path, options, async (selection) => {
    const overall = await training(selection);
    if (!overall) {
      throw new UserError(`${path} shows no training; record PyTorch on a GPU, or name the phases with NVTX ranges`);
    }
    const details = {
      ...overall,
      steps: await trainingSteps(selection),
      moduleClasses: await poolHolders(selection, "module_class"),
      autogradNodes: await poolHolders(selection, "autograd_node"),
    };
    return options.json
      ? harmlessJson(details)
      : renderTraining(terminalOf(process.stdout, process.env), selection, details, options.limit);
  });
}

function twoSizes(text: string): number[] {
  const sizes = text.split(",").map(wholeNumber);
  if (sizes.length !== 2 || sizes[0] === sizes[1] || sizes.includes(0)) {
    throw new InvalidArgumentError("Give two different sizes above 0, like 16,32.");
  }
  return sizes;
}

async function fit(first: string, second: string, options: ReadingOptions & { batchSizes: number[]; memory?: string }) {
  const memory = options.memory === undefined ? undefined : parseSize(options.memory);
  const { printFromSelection } = await import("./reading.ts");
  const { batchRun, fitBatch } = await import("../analysis/pools/batch-fit.ts");
  const { renderFit } = await import("../report/training.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmlessJson } = await import("../report/text.ts");
  const runs: BatchRun[] = [];
  for (const [index, path] of [first, second].entries()) {
    const size = options.batchSizes[index]!;
    // The larger run gives the room, and another GPU does not have the recorded one's other jobs.
    const isAlone = memory !== undefined && size === Math.max(...options.batchSizes);
    await printFromSelection(path, options, async (selection) => {
      runs.push(await batchRun(selection, path, size, isAlone));
      return "";
    });
  }
  const result = fitBatch([runs[0]!, runs[1]!], memory);
  process.stdout.write(
    options.json ? harmlessJson(result) : renderFit(terminalOf(process.stdout, process.env), result),
  );
}

export function register(program: Command): void {
  const training = program
    .command("training")
    .description("show GPU memory and transfers by training phase, step, module and autograd node")
    .argument("<profile>", "the folder that `run` wrote")
    .option("--limit <n>", "the most rows of each list; 0 for all, as in JSON", wholeNumber, 8);
  addReadingOptions(training).action(showTraining);
  const fitting = program
    .command("fit")
    .description("estimate the largest batch that fits, from two runs with different batch sizes")
    .argument("<first>", "a profile")
    .argument("<second>", "the same training with another batch size")
    .requiredOption("--batch-sizes <a,b>", "the batch size of each, on one GPU", twoSizes)
    .option("--memory <size>", "the GPU's memory, if not that of the recorded one");
  addReadingOptions(fitting).action(fit);
}
