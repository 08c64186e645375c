import type { Choice } from "./benchmarks.ts";
import { type Command, demand, medians, PROFILE, printRow, run, TIDEMARK, times, underTidemark } from "./measure.ts";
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

/** Of numa_first_touch.c. */
const ELEMENTS = 2 ** 24;
const UPDATES = 100;

/** One write fills each element, each update reads and writes it, and the program reads one at its end. */
function checkCounts(fill: string): void {
  const [field] = JSON.parse(
    run([TIDEMARK, "top", PROFILE, "--by", "allocation", "--sort", "accesses", "--json"]).stdout,
  );
  const [accesses, remote] = [ELEMENTS * (1 + 2 * UPDATES) + 1, fill === "serial" ? ELEMENTS * UPDATES : 0];
  // The threads' halves meet inside a page, which a parallel fill gives to either.
  const inSharedPage = fill === "serial" ? 0 : (4096 / 4) * (1 + 2 * UPDATES);
  demand(
    field?.accesses === accesses && Math.abs(field.remoteAccesses - remote) <= inSharedPage,
    `QEMU counted ${field?.accesses} accesses, ${field?.remoteAccesses} remote; the loops make ${accesses} and ${remote}`,
  );
}

export function numa({ rounds }: Choice): void {
  const flags = run([TIDEMARK, "env", "--numa-flags"]).stdout.trim().split(" ");
  const [plain, counted] = [build("./plain", []), build("./counted", flags)];
  // Without vectors, each element is an access.
  const scalar = build("./scalar", ["-O1"]);
  const traced = (trace: string, command: Command): Command => [
    ...TWO_PINNED,
    ...underTidemark(command, "--trace", trace, "--simulate-nodes", "2"),
  ];
  // These build the collectors.
  for (const trace of ["numa", "numa-exact"]) run(traced(trace, ["true"]));
  printRow("", "native s", "numa", "compiled", "native -O1 s", "QEMU alone", "counted in it");
  for (const fill of ["serial", "parallel"]) {
    const commands = {
      native: [...TWO_PINNED, plain, fill],
      sampled: traced("numa", [plain, fill]),
      exact: traced("numa-exact", [counted, fill]),
      scalarNative: [...TWO_PINNED, scalar, fill],
      uncounted: [...TWO_PINNED, process.env.TIDEMARK_QEMU || "qemu-x86_64", scalar, fill],
      emulated: traced("numa-exact", [scalar, fill]),
    };
    const { native, sampled, exact, scalarNative, uncounted, emulated } = medians(commands, rounds);
    checkCounts(fill);
    printRow(
      `first touch, ${fill}`,
      native.toFixed(2),
      times(sampled / native),
      times(exact / native),
      scalarNative.toFixed(2),
      times(uncounted / scalarNative),
      times(emulated / scalarNative),
    );
  }
}
