import type { Command } from "commander";

const UNFINISHED = 1;

async function finish(path: string, { ended }: { ended: boolean }): Promise<void> {
  const { finishProfile } = await import("../capture/finish/open-profile.ts");
  const { counted } = await import("../analysis/units.ts");
  const { withoutInlining, withProgress } = await import("./reading.ts");
  const left = await withProgress((progress) => withoutInlining(() => finishProfile(path, ended, progress)));
  if (left.length === 0) return;
  const cause = left.some(({ state }) => state === "running")
    ? "the program is still running here"
    : "this machine cannot tell whether the job has ended; if it has, add --ended";
  process.stderr.write(`tidemark: ${counted(left.length, "capture is", "captures are")} left, since ${cause}\n`);
  process.exitCode = UNFINISHED;
}

export function register(program: Command): void {
  program
    .command("finish")
    .description("turn captures into Parquet, as the first reader does; exit 1 if any is left")
    .argument("<profile>", "the folder that `run` wrote")
    .option("--ended", "take it that the processes on other machines have ended", false)
    .action(finish);
}
