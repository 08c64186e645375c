import { rmSync } from "node:fs";
import type { Choice } from "./benchmarks.ts";
import { copyOverHosts, repeatGpuRun } from "./captures.ts";
import {
  type Cost,
  costOf,
  demand,
  medianCost,
  PROFILE,
  printRow,
  queried,
  TIDEMARK,
  times,
  underTidemark,
} from "./measure.ts";
import { REAL_RANKS, recordJob } from "./ranks.ts";
import { demandExactCounts } from "./scale.ts";
import { compiled } from "./workloads.ts";

/** Ten, and room for caches and noise. */
const LARGEST_RATIO = 13;

const firstReport = (): Cost => costOf([TIDEMARK, "report", PROFILE]);

function allocating(stacks: number, each: number): Record<string, Cost> {
  const recording = costOf(underTidemark([compiled("gcc", "many_stacks.c"), ...[8, stacks, each].map(String)]));
  const report = firstReport();
  demandExactCounts(PROFILE, stacks, each);
  return { recording, report };
}

function gpuEvents(events: number): Record<string, Cost> {
  const kernels = repeatGpuRun(events, PROFILE);
  const report = firstReport();
  demand(queried(PROFILE, "SELECT count(*) AS count FROM gpu_kernels").count === kernels, "kernels are missing");
  return { report };
}

function ranks(count: number): Record<string, Cost> {
  copyOverHosts(recordJob("mpich"), REAL_RANKS, count / REAL_RANKS, PROFILE);
  const report = firstReport();
  demand(queried(PROFILE, "SELECT count(DISTINCT rank) AS count FROM processes").count === count, "ranks are missing");
  return { report };
}

/** The lesser size of each: in full, and with --small. */
const DIMENSIONS = {
  allocations: { sizes: [2_000_000, 200_000], measure: (count: number) => allocating(1000, count / 1000) },
  stacks: { sizes: [50_000, 5000], measure: (count: number) => allocating(count, 10) },
  "GPU events": { sizes: [300_000, 30_000], measure: gpuEvents },
  ranks: { sizes: [96, 8], measure: ranks },
};

export function tenfold({ rounds, small }: Choice): void {
  const excessive: string[] = [];
  printRow("", "from", "CPU s", "ratio", "resident MB", "ratio");
  for (const [name, { sizes, measure }] of Object.entries(DIMENSIONS)) {
    const size = sizes[Number(small)]!;
    const pairs = Array.from({ length: rounds }, () => ({ less: measure(size), more: measure(10 * size) }));
    for (const step of Object.keys(pairs[0]!.less)) {
      const before = medianCost(pairs.map(({ less }) => less[step]!));
      const after = medianCost(pairs.map(({ more }) => more[step]!));
      const [time, memory] = [after.cpu / before.cpu, after.residentBytes / before.residentBytes];
      const seconds = [before, after].map(({ cpu }) => cpu.toFixed(1)).join(" to ");
      const megabytes = [before, after].map(({ residentBytes }) => (residentBytes / 1e6).toFixed(0)).join(" to ");
      printRow(`${name}, ${step}`, size, seconds, times(time), megabytes, times(memory));
      if (Math.max(time, memory) > LARGEST_RATIO) excessive.push(name);
    }
    rmSync(PROFILE, { recursive: true });
  }
  demand(excessive.length === 0, `the cost grows faster than the ${excessive.join(" and the ")}`);
}
