import type { Command } from "commander";
import { withBuildProgress } from "./build-progress.ts";

async function doctor(): Promise<void> {
  const { checkMachine } = await import("../launch/machine-checks.ts");
  const checks = await withBuildProgress(checkMachine);
  const width = Math.max(...checks.map(({ name }) => name.length));
  for (const { status, name, detail } of checks) {
    process.stdout.write(`${status.padEnd("warning".length)}  ${name.padEnd(width)}  ${detail}\n`);
  }
  if (checks.some(({ status }) => status === "failed")) process.exitCode = 1;
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("check that this machine can record and read profiles, and build the collectors")
    .action(doctor);
}
