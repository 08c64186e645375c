import type { Command } from "commander";
import { parseSettings, type RecordingOptions } from "../launch/settings.ts";
import { withBuildProgress } from "./build-progress.ts";
import { addRecordingOptions, folderName } from "./recording-options.ts";

interface Options extends RecordingOptions {
  output: string;
  force: boolean;
}

async function env({ output, force, ...options }: Options): Promise<void> {
  const settings = parseSettings(options);
  const { planExports } = await import("../launch/plan.ts");
  process.stdout.write(await withBuildProgress((progress) => planExports({ settings, output, force }, progress)));
}

export function register(program: Command): void {
  const command = program
    .command("env")
    .description("print shell exports that profile whatever is started next")
    .requiredOption("-o, --output <profile>", "the folder to write", folderName)
    .addHelpText("after", '\nExample:\n  eval "$(tidemark env -o job.tidemark)"; ./app');
  addRecordingOptions(command).action(env);
}
