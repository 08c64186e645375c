import { availableParallelism } from "node:os";
import { compile, output, record, TIDEMARK, tidemarkJson } from "../../support/index.ts";

export const MiB = 1 << 20;
export const SIMULATED = ["--simulate-nodes", "2"];

export const program = (name: string, flags: string[] = [], compiler?: string) =>
  compile(`tests/collectors/numa/programs/${name}`, flags, { compiler });

export const exactFlags = (...dialect: string[]) =>
  output([TIDEMARK, "env", "--numa-flags", ...dialect])
    .trim()
    .split(" ");

/** Records a command that must succeed, and returns its profile. */
export function profileOf(command: string[], flags: string[], env?: Record<string, string>): string {
  const { status, stderr, profile } = record(command, { flags, env });
  if (status !== 0) throw new Error(`${command.join(" ")} ended with ${status}:\n${stderr}`);
  return profile;
}

export const reportOf = (profile: string) => tidemarkJson(["report", profile]);

export const findingsOf = (report) => report.findings.map(({ rule, function: name }) => `${rule} ${name}`);
export const codesOf = (report) => report.warnings.map(({ code }) => code);

/** One metric of `top`, by function. */
export function metricOf(profile: string, by: string, metric: string): Record<string, number> {
  const rows = tidemarkJson(["top", profile, "--by", by, "--sort", metric, "--limit", "0"]);
  const sums: Record<string, number> = {};
  for (const row of rows) {
    const name = String(row.function).replace(/\(.*/, "");
    sums[name] = (sums[name] ?? 0) + row[metric];
  }
  return sums;
}

/** Whether what these tests need of the machine is there. In CI its lack is a failure. */
export function provided(isThere: boolean, what: string): boolean {
  if (!isThere && process.env.CI === "true") throw new Error(`the NUMA tests need ${what}`);
  if (!isThere) console.warn(`Skipping tests, since they need ${what}`);
  return isThere;
}

export const hasTwoCpus = () => provided(availableParallelism() > 1, "two CPUs");

export function hasPerf(): boolean {
  const denied = codesOf(reportOf(profileOf(["true"], ["--trace", "numa"]))).includes("numa-perf-denied");
  return provided(!denied, "perf events: set the sysctl kernel.perf_event_paranoid to 2");
}
