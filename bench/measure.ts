import { spawnSync } from "node:child_process";
import { join } from "node:path";
import type { Summary } from "../src/analysis/summary.ts";
import { UserError } from "../src/errors.ts";
import { findProgram } from "../src/find-program.ts";
import { PACKAGE_ROOT } from "../src/package-root.ts";

export type Command = string[];

export const TIDEMARK = join(PACKAGE_ROOT, "bin/tidemark");
export const PROFILE = "bench.tidemark";

export const underTidemark = (command: Command, ...flags: string[]): Command => [
  ...[TIDEMARK, "run", "--raw", "--force", "-o", PROFILE, ...flags, "--"],
  ...command,
];

export const underHeaptrack = (command: Command): Command => [required("heaptrack"), "-o", "peer", ...command];

export function required(program: string, remedy: string = "install it"): string {
  const path = findProgram(program);
  if (path === undefined) throw new UserError(`${program} was not found on PATH; ${remedy}`);
  return path;
}

export function run([program, ...words]: Command, status: number = 0): { stdout: string; stderr: string } {
  const result = spawnSync(required(program!), words, { encoding: "utf8", maxBuffer: 1 << 28 });
  if (result.status !== status) throw new UserError(`${[program, ...words].join(" ")} failed:\n${result.stderr}`);
  return result;
}

/** The `python3` on PATH, past any shim of pyenv's. */
export const realPython = (): string => run(["python3", "-c", "import sys; print(sys.executable)"]).stdout.trim();

/** The same, if it has the package. */
export function pythonWith(name: string): string | undefined {
  return spawnSync("python3", ["-c", `import ${name}`]).status === 0 ? realPython() : undefined;
}

/** The report of the profile that was recorded last. */
export function recordedReport(): Summary {
  return JSON.parse(run([TIDEMARK, "report", PROFILE, "--json"]).stdout);
}

/** User and system time of a command and all its children. Node has no getrusage for children. */
function cpuSeconds(command: Command): number {
  const { stderr } = run(["bash", "-c", 'LC_ALL=C; TIMEFORMAT="%3U %3S"; time "$@"', "bash", ...command]);
  const [, user, system] = /([\d.]+) ([\d.]+)\n$/.exec(stderr)!;
  return Number(user) + Number(system);
}

export function wallSeconds(command: Command): number {
  const began = performance.now();
  run(command);
  return (performance.now() - began) / 1000;
}

export interface Cost {
  wall: number;
  cpu: number;
  /** Of its largest process. */
  residentBytes: number;
}

export function costOf(command: Command): Cost {
  const { stderr } = run([required("time", "install GNU time"), "-f", "%e %U %S %M", ...command]);
  const [wall, user, system, kibibytes] = stderr.trimEnd().split("\n").at(-1)!.split(" ").map(Number);
  return { wall: wall!, cpu: user! + system!, residentBytes: kibibytes! * 1024 };
}

export function medianCost(costs: Cost[]): Cost {
  const middle = (key: keyof Cost): number => median(costs.map((cost) => cost[key]));
  return { wall: middle("wall"), cpu: middle("cpu"), residentBytes: middle("residentBytes") };
}

/** The first row of an SQL query. */
export function queried(profile: string, sql: string): Record<string, number> {
  return JSON.parse(run([TIDEMARK, "query", profile, sql, "--json"]).stdout)[0];
}

/** A benchmark's check of its own results. */
export function demand(holds: boolean, complaint: string): void {
  if (!holds) throw new UserError(complaint);
}

/** The median for each command. They take turns, so that a change in the machine's load falls on all alike. */
export function medians<Name extends string>(
  commands: Record<Name, Command>,
  rounds: number,
  measure: (command: Command) => number = cpuSeconds,
): Record<Name, number> {
  const entries = Object.entries<Command>(commands);
  const results = Array.from({ length: rounds }, () => entries.map(([, command]) => measure(command)));
  const middles = entries.map(([name], column) => [name, median(results.map((row) => row[column]!))]);
  return Object.fromEntries(middles) as Record<Name, number>;
}

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1]!;

export const geometricMean = (values: number[]): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

export const times = (ratio: number): string => `${ratio.toFixed(2)}x`;

/** Rows are printed as they are measured, so the columns have a fixed width. */
export function printRow(label: string, ...cells: (string | number)[]): void {
  console.log(label.padEnd(24) + cells.map((cell) => String(cell).padStart(16)).join(""));
}
