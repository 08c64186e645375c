/** How long a user waits. */

import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { sum } from "d3-array";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import { readManifest } from "../src/profile/manifest.ts";
import type { Choice } from "./benchmarks.ts";
import {
  type Command,
  costOf,
  demand,
  geometricMean,
  median,
  medianCost,
  medians,
  PROFILE,
  printRow,
  queried,
  realPython,
  recordedReport,
  required,
  run,
  TIDEMARK,
  times,
  underHeaptrack,
  underTidemark,
  wallSeconds,
} from "./measure.ts";
import { compiled, WORKLOADS, workloadFile } from "./workloads.ts";

const reporting = (native: Command): Command => [
  ...["env", `TIDEMARK_CACHE=${resolve("cache")}`, TIDEMARK, "run", "--force", "-o", PROFILE, "--"],
  ...native,
];

/** As in a first run, which finds no symbols in the cache. */
const withoutSymbols = (ours: Command): Command => ["sh", "-c", 'rm -rf cache/symbols && exec "$@"', "sh", ...ours];

/** The ways to run a program. */
function runsOf(native: Command): Record<"native" | "raw" | "cold" | "warm", Command> {
  const ours = reporting(native);
  demand(run(ours).stderr.includes("More: tidemark report"), `no report was printed for ${native[0]}`);
  return { native, raw: underTidemark(native), cold: withoutSymbols(ours), warm: ours };
}

export function toReport({ rounds, workloads }: Choice): void {
  printRow(
    "",
    "native s",
    "peer adds s",
    "share cold",
    "share warm",
    "of it recording",
    "later report s",
    "its print s",
  );
  const shares = workloads.map((name) => {
    const runs = runsOf(WORKLOADS[name]!());
    const peer = underHeaptrack(runs.native);
    run(peer);
    const print = [required("heaptrack_print"), readdirSync(".").find((file) => /^peer\.(zst|gz)$/.test(file))!];
    const later = [...runs.warm.slice(0, 3), "report", PROFILE];
    const took = medians({ ...runs, later, peer, print }, rounds, wallSeconds);
    const added = took.peer + took.print - took.native;
    const own = [took.cold, took.warm, took.raw].map((seconds) => Math.max(seconds - took.native, 0.01) / added);
    printRow(name, ...[took.native, added, ...own, took.later, took.print].map((figure) => figure.toFixed(2)));
    return own;
  });
  const means = [0, 1, 2].map((column) => geometricMean(shares.map((row) => row[column]!)).toFixed(2));
  printRow("geometric mean", "", "", ...means);
}

/** The seconds from the program's end until `run` returns, with no symbols in the cache, and the size of its profile. */
function afterTheEnd(cold: Command, status: number = 0): { seconds: number; bytes: number } {
  run(cold, status);
  const returnedMs = Date.now();
  const endMs = Date.parse(readManifest(PROFILE).startedAt) + queried(PROFILE, "SELECT end_ns FROM runs").end_ns! / 1e6;
  const files = readdirSync(PROFILE, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return {
    seconds: (returnedMs - endMs) / 1000,
    bytes: sum(files, (file) => statSync(join(file.parentPath, file.name)).size),
  };
}

export function torchReport({ rounds }: Choice): void {
  const runs = runsOf([required("python3"), workloadFile("train_on_cpu.py")]);
  const took = medians(runs, rounds, wallSeconds);
  for (const [name, seconds] of Object.entries(took))
    printRow(name, `${seconds.toFixed(2)} s`, times(seconds / took.native));
  const ends = Array.from({ length: rounds }, () => afterTheEnd(runs.cold));
  printRow("cold, after its end", `${median(ends.map(({ seconds }) => seconds)).toFixed(2)} s`);
  printRow("profile", `${(median(ends.map(({ bytes }) => bytes)) / 1e6).toFixed(1)} MB`);
}

/** Needs a GPU of its own, and transformers, JAX, flax and optax in python3. */
export function gpuReport({ rounds }: Choice): void {
  const llama = join(PACKAGE_ROOT, "tests/collectors/pools/programs/llama.py");
  const programs: [string, Command, number][] = [
    ["a 1B fine-tune", [llama, "plain"], 0],
    ["JAX, out of memory", [workloadFile("jax_training.py")], 1],
  ];
  printRow("", "after its end", "profile");
  for (const [name, words, status] of programs) {
    const cold = withoutSymbols(reporting([realPython(), ...words]));
    const ends = Array.from({ length: rounds }, () => afterTheEnd(cold, status));
    demand(recordedReport().spaces.pool !== undefined, `${name} did not use the GPU`);
    const [seconds, bytes] = [median(ends.map((end) => end.seconds)), median(ends.map((end) => end.bytes))];
    printRow(name, `${seconds.toFixed(2)} s`, `${(bytes / 1e6).toFixed(1)} MB`);
  }
}

/** Each is beside a command on the same profile, or on a smaller one. */
export function otherCommands({ rounds, small }: Choice): void {
  const measure = (label: string, command: string, ...flags: string[]): void => {
    const costs = Array.from({ length: rounds }, () => costOf([TIDEMARK, command, PROFILE, ...flags]));
    const { wall, cpu, residentBytes } = medianCost(costs);
    printRow(label, wall.toFixed(2), cpu.toFixed(2), (residentBytes / 1e6).toFixed(0));
  };
  const record = (...command: Command): void => {
    run(underTidemark(command));
    run([TIDEMARK, "finish", PROFILE]);
  };
  printRow("", "wall s", "CPU s", "resident MB");
  record(compiled("gcc", "many_stacks.c"), "1", small ? "10000" : "1000000", "1");
  for (const by of ["line", "thread"]) measure(`many stacks, by ${by}`, "top", "--by", by);
  const recursion = compiled("gcc", "recursion.c");
  for (const count of [1, small ? 3 : 300]) {
    record("sh", "-c", `for _ in $(seq ${count}); do ${recursion} 5; done`);
    measure(`html, ${count} children`, "export", "--format", "html", "-o", "out");
  }
  for (const depth of ["4000", "16000"]) {
    record(recursion, depth);
    for (const format of ["folded", "speedscope"])
      measure(`${format}, ${depth} deep`, "export", "--format", format, "-o", "out");
  }
}

export function help({ rounds }: Choice): void {
  // As bin/tidemark does: with it, Node reads certificates as it starts.
  delete process.env.NODE_EXTRA_CA_CERTS;
  const commands = { "node -e 0": ["node", "-e", "0"], "tidemark --help": [TIDEMARK, "--help"] };
  printRow("", "ms");
  for (const [name, seconds] of Object.entries(medians(commands, 5 * rounds, wallSeconds))) {
    printRow(name, (seconds * 1000).toFixed(0));
  }
}
