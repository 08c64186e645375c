import type { Command } from "commander";
import type { AllocatorModel } from "../allocator-model/model.ts";
import { wholeNumber } from "./reading-options.ts";

interface Options {
  device: number;
  json: boolean;
}

async function measure(device: number): Promise<AllocatorModel> {
  const { Executor } = await import("../probe/executor.ts");
  const { probe } = await import("../probe/probe.ts");
  const { withProgress } = await import("./progress-bar.ts");
  return withProgress(async (progress) => {
    const executor = await Executor.start(device, progress);
    return probe(executor, progress).finally(() => executor.close());
  });
}

/** It prints the model before it saves it, so that a folder which cannot be written loses nothing. */
async function probeCard({ device, json }: Options): Promise<void> {
  const { savedModel, savedPath, saveModel } = await import("../allocator-model/store.ts");
  const { modelBlocks } = await import("../report/allocator-model.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  const { harmless, harmlessJson, joinBlocks } = await import("../report/text.ts");
  const model = await measure(device);
  const { card, driver, disturbed } = model;
  process.stdout.write(
    json ? harmlessJson(model) : joinBlocks(modelBlocks(terminalOf(process.stdout, process.env), model)),
  );
  const outcome =
    disturbed && savedModel(card, driver)?.disturbed === false
      ? `Kept the undisturbed model in ${savedPath(card, driver)}`
      : `Saved ${saveModel(model)}`;
  (json ? process.stderr : process.stdout).write(`${json ? "" : "\n"}${harmless(outcome)}\n`);
}

export function register(program: Command): void {
  program
    .command("probe")
    .description("find out how a GPU's driver allocates and how fast it copies, and save that as a model")
    .option("--device <n>", "the GPU, as CUDA numbers them", wholeNumber, 0)
    .option("--json", "print the model as it is saved", false)
    .action(probeCard);
}
