import type { Choice } from "./benchmarks.ts";
import { type Command, medians, printRow, run, TIDEMARK, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

/** A thread that waits at a barrier sleeps, so that CPU time does not depend on the machine's load. */
const TWO_PINNED = [
  "env",
  "OMP_NUM_THREADS=2",
  "OMP_PROC_BIND=spread",
  "OMP_PLACES=threads",
  "OMP_WAIT_POLICY=passive",
];

function build(program: string, flags: string[]): string {
  run(["gcc", "-O2", "-g", "-fopenmp", ...flags, workloadFile("numa_first_touch.c"), "-o", program]);
  return program;
}

/** Makes the finished profile of a sampled run, and returns its folder. */
export function recordedFirstTouch(folder: string): string {
  const flags = ["-o", folder, "--trace", "heap,numa", "--simulate-nodes", "2"];
  run([...TWO_PINNED, TIDEMARK, "run", ...flags, "--", build("./plain", []), "serial"]);
  return folder;
}

export function numa({ rounds }: Choice): void {
  const flags = run([TIDEMARK, "env", "--numa-flags"]).stdout.trim().split(" ");
  const [plain, counted] = [build("./plain", []), build("./counted", flags)];
  const traced = (trace: string, command: Command): Command => [
    ...TWO_PINNED,
    ...underTidemark(command, "--trace", trace, "--simulate-nodes", "2"),
  ];
  // These build the collectors.
  for (const trace of ["numa", "numa-exact"]) run(traced(trace, ["true"]));
  printRow("", "native s", "numa", "numa-exact");
  for (const fill of ["serial", "parallel"]) {
    const commands = {
      native: [...TWO_PINNED, plain, fill],
      sampled: traced("numa", [plain, fill]),
      exact: traced("numa-exact", [counted, fill]),
    };
    const { native, sampled, exact } = medians(commands, rounds);
    printRow(`first touch, ${fill}`, native.toFixed(2), times(sampled / native), times(exact / native));
  }
}
