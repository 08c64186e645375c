import { type Command, demand, median, printRow, required, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

const TRACE = ["--trace", "kernel-access"];
const MOST_SLOWDOWN = 40;
const GOAL = 10;

/** Needs a GPU and nvcc. */
export function kernelAccess({ rounds }: { rounds: number }): void {
  const nvcc = required("nvcc", "install the CUDA toolkit");
  run([nvcc, "-O2", "-lineinfo", "-arch=native", workloadFile("dense_kernel.cu"), "-o", "dense"]);
  const dense = [`${process.cwd()}/dense`];
  const commands: Record<string, Command> = {
    native: dense,
    measured: underTidemark(dense, ...TRACE),
    // All launches but one return from the patch at once, which leaves the Sanitizer's own cost.
    "patched only": underTidemark(dense, ...TRACE, "--access-every", "1000"),
  };
  const results = Array.from({ length: rounds }, () =>
    Object.values(commands).map((command): Record<string, number> => JSON.parse(run(command).stdout)),
  );
  const keys = ["firstUs", "againUs"];
  const ratio = (column: number, key: string): number =>
    median(results.map((row) => row[column]![key]! / row[0]![key]!));
  printRow("", "first use µs", "ratio", "again µs", "ratio");
  for (const [column, name] of Object.keys(commands).entries()) {
    const cells = keys.flatMap((key) => [
      median(results.map((row) => row[column]![key]!)).toFixed(0),
      times(ratio(column, key)),
    ]);
    printRow(name, ...cells);
  }
  printRow("limit", ...keys.flatMap(() => ["", times(MOST_SLOWDOWN)]));
  printRow("goal", ...keys.flatMap(() => ["", times(GOAL)]));
  const measured = Object.keys(commands).indexOf("measured");
  demand(
    keys.every((key) => ratio(measured, key) <= MOST_SLOWDOWN),
    `the kernel slows down by over ${MOST_SLOWDOWN}x`,
  );
}
