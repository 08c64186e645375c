import type { Command } from "commander";

const UNFINISHED = 1;

async function finish(path: string, { ended }: { ended: boolean }): Promise<void> {
  const { finishProfile } = await import("../capture/finish/open-profile.ts");
  const { counted } = await import("../analysis/units.ts");
  const { withProgress } = await import("./progress-bar.ts");
  const { withoutInlining } = await import("./reading.ts");
  const { left, problems } = await withProgress((progress) =>
    withoutInlining(() => finishProfile(path, ended, progress)),
  );
  for (const problem of problems) process.stderr.write(`tidemark: ${problem}\n`);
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
    .description("turn captures into Parquet, and look again for missing symbols; exit 1 if any is left")
    .argument("<profile>", "the folder that `run` wrote")
    .option("--ended", "take it that the processes on other machines have ended", false)
    .action(finish);
}
