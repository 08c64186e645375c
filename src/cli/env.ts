import { type Command, Option } from "commander";
import { UserError } from "../errors.ts";
import { FLAG_DIALECTS, type FlagDialect, numaFlags } from "../launch/numa/build.ts";
import { parseSettings, type RecordingOptions } from "../launch/settings.ts";
import { withBuildProgress } from "./build-progress.ts";
import { addRecordingOptions, folderName } from "./recording-options.ts";

interface Options extends RecordingOptions {
  output?: string;
  force: boolean;
  numaFlags?: FlagDialect;
}

async function env({ output, force, numaFlags: dialect, ...options }: Options): Promise<void> {
  if (dialect !== undefined) {
    process.stdout.write(`${await withBuildProgress((progress) => numaFlags(dialect, progress))}\n`);
    return;
  }
  if (output === undefined) throw new UserError("env needs --output, as in: tidemark env -o job.tidemark");
  const settings = parseSettings(options);
  const { planExports } = await import("../launch/plan.ts");
  process.stdout.write(await withBuildProgress((progress) => planExports({ settings, output, force }, progress)));
}

export function register(program: Command): void {
  const command = program
    .command("env")
    .description("print shell exports that profile whatever is started next")
    .option("-o, --output <profile>", "the folder to write", folderName)
    .addOption(
      new Option("--numa-flags [compiler]", "instead, print the compiler flags that --trace numa-exact needs")
        .choices(FLAG_DIALECTS)
        .preset("gcc")
        .conflicts("output"),
    )
    .addHelpText("after", '\nExample:\n  eval "$(tidemark env -o job.tidemark)"; ./app');
  addRecordingOptions(command).action(env);
}
