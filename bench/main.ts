// npm run bench [-- NAME... --rounds N --small]. A name is that of a benchmark, or of one of the five workloads.
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { UserError } from "../src/errors.ts";
import { BENCHMARKS, type Choice } from "./benchmarks.ts";
import { run, underTidemark } from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

function readChoice(): Choice & { benchmarks: string[] } {
  const options = { rounds: { type: "string", default: "5" }, small: { type: "boolean", default: false } } as const;
  const { values, positionals: names } = parseArgs({ options, allowPositionals: true });
  const known = [...Object.keys(BENCHMARKS), ...Object.keys(WORKLOADS)];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new UserError(`nothing is named ${unknown}; choose from ${known.join(", ")}`);
  if (!/^[1-9]\d*$/.test(values.rounds)) throw new UserError("--rounds needs a whole number from 1");
  const among = (all: object, otherwise: string[]): string[] => {
    const named = names.filter((name) => name in all);
    return named.length > 0 ? named : otherwise;
  };
  return {
    rounds: Number(values.rounds),
    small: values.small,
    benchmarks: among(
      BENCHMARKS,
      names.length > 0 ? ["overhead"] : Object.keys(BENCHMARKS).filter((name) => !BENCHMARKS[name]!.optIn),
    ),
    workloads: among(WORKLOADS, Object.keys(WORKLOADS)),
  };
}

/** A benchmark that lacks its peer does not keep the others from running. */
async function reportingFailure(work: () => void | Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    console.error(`bench: ${(error as Error).message}`);
    process.exitCode = 2;
  }
}

const scratch = mkdtempSync(join(tmpdir(), "tidemark-bench-"));
await reportingFailure(async () => {
  const choice = readChoice();
  process.chdir(scratch);
  // So that counts repeat from run to run.
  Object.assign(process.env, { PYTHONHASHSEED: "0", PERL_HASH_SEED: "0" });
  run(underTidemark(["true"])); // Builds the collectors.
  const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, load ${loadavg()[0]!.toFixed(1)}`;
  console.log(`${machine}; medians of ${choice.rounds} rounds`);
  for (const name of choice.benchmarks) {
    const benchmark = BENCHMARKS[name]!;
    console.log(`\n${name}: ${benchmark.title}`);
    process.env.PYTHONMALLOC = benchmark.pythonOnMalloc ? "malloc" : "default";
    await reportingFailure(() => benchmark.run(choice));
  }
});
rmSync(scratch, { recursive: true, force: true });
