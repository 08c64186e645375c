import { type Command, median, printRow, required, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

const TRACE = ["--trace", "kernel-access"];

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
  printRow("", "first use µs", "ratio", "again µs", "ratio");
  for (const [column, name] of Object.keys(commands).entries()) {
    const cells = ["firstUs", "againUs"].flatMap((key) => [
      median(results.map((row) => row[column]![key]!)).toFixed(0),
      times(median(results.map((row) => row[column]![key]! / row[0]![key]!))),
    ]);
    printRow(name, ...cells);
  }
}
