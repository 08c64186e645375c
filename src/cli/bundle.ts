import { join } from "node:path";
import type { Command } from "commander";
import { UserError } from "../errors.ts";
import { parseSettings, type RecordingOptions } from "../launch/settings.ts";
import { quoted } from "../shell.ts";
import { withBuildProgress } from "./build-progress.ts";
import { addTraceOptions } from "./recording-options.ts";

async function bundle(folder: string, options: RecordingOptions): Promise<void> {
  if (folder === "") throw new UserError("the folder's name is empty; name a new folder");
  const settings = parseSettings(options);
  const { makeBundle } = await import("../launch/bundle.ts");
  const { harmless } = await import("../report/text.ts");
  const { collectors, cudaError } = await withBuildProgress((progress) => makeBundle(folder, settings, progress));
  const command = harmless(quoted(join(folder, "bin/tidemark")));
  process.stdout.write(`Bundled ${collectors.join(", ")} for --trace ${settings.trace}. Record with:\n`);
  process.stdout.write(`  ${command} run -o job.tidemark -- ./app\n`);
  if (cudaError) process.stderr.write(`warning: the bundle cannot trace CUDA: ${harmless(cudaError)}\n`);
}

export function register(program: Command): void {
  const command = program
    .command("bundle")
    .description("build a recorder for machines that have neither Node nor a compiler")
    .argument("<folder>", "a new folder, or an earlier bundle to replace");
  addTraceOptions(command).action(bundle);
}
