import type { Command } from "commander";
import { UserError } from "../errors.ts";
import { addReadingOptions, type ReadingOptions } from "./reading-options.ts";

const SOME_REFUSED = 1;

/** Returns the refusals. */
async function scanRunning(path: string, { process: pid, rank }: ReadingOptions): Promise<string[]> {
  const { runningPrograms } = await import("../capture/finish/open-profile.ts");
  const { requestScan } = await import("../launch/scan-request.ts");
  const { withProgress } = await import("./progress-bar.ts");
  const chosen = runningPrograms(path).filter(
    (each) => (pid ?? each.pid) === each.pid && (rank ?? each.rank) === each.rank,
  );
  if (chosen.length === 0) {
    throw new UserError(`no such process of ${path} is running; \`tidemark report\` shows the scans that it has`);
  }
  const refusals: string[] = [];
  await withProgress(async (progress) => {
    for (const [index, program] of chosen.entries()) {
      progress("Scanning", index, chosen.length);
      const refusal = await requestScan(program.path, progress);
      if (refusal) refusals.push(`cannot scan pid ${program.pid}: ${refusal}`);
    }
  });
  if (refusals.length === chosen.length) throw new UserError(refusals[0]!);
  return refusals;
}

async function scan(path: string, options: ReadingOptions): Promise<void> {
  const refusals = await scanRunning(path, options);
  const { printFromSelection } = await import("./reading.ts");
  const { renderScan, scanJson } = await import("../report/scan.ts");
  const { terminalOf } = await import("../report/terminal.ts");
  await printFromSelection(path, options, (selection) =>
    options.json
      ? scanJson(selection, options.blame)
      : renderScan(terminalOf(process.stdout, process.env), selection, options.blame),
  );
  for (const refusal of refusals) process.stderr.write(`tidemark: ${refusal}\n`);
  if (refusals.length > 0) process.exitCode = SOME_REFUSED;
}

export function register(program: Command): void {
  const command = program
    .command("scan")
    .description("find what a running program has lost, and who holds the rest")
    .argument("<profile>", "the folder that `run` is writing");
  addReadingOptions(command).action(scan);
}
