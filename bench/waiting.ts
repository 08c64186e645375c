/** How long a user waits. */

import { readdirSync } from "node:fs";
import type { Choice } from "./benchmarks.ts";
import {
  type Command,
  demand,
  medians,
  PROFILE,
  printRow,
  required,
  run,
  TIDEMARK,
  underHeaptrack,
  wallSeconds,
} from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

export function toReport({ rounds, workloads }: Choice): void {
  printRow("", "native s", "tidemark s", "heaptrack s", "its print s", "ours of both", "later report s");
  for (const name of workloads) {
    const native = WORKLOADS[name]!();
    const ours: Command = [TIDEMARK, "run", "--force", "-o", PROFILE, "--", ...native];
    demand(run(ours).stderr.includes("More: tidemark report"), `no report was printed for ${name}`);
    run(underHeaptrack(native));
    const print = [required("heaptrack_print"), readdirSync(".").find((file) => /^peer\.(zst|gz)$/.test(file))!];
    const commands = { native, ours, later: [TIDEMARK, "report", PROFILE], peer: underHeaptrack(native), print };
    const took = medians(commands, rounds, wallSeconds);
    const figures = [took.native, took.ours, took.peer, took.print, took.ours / (took.peer + took.print), took.later];
    printRow(name, ...figures.map((figure) => figure.toFixed(2)));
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
