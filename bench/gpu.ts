import { type Command, medians, printRow, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

/** Needs a GPU, and PyTorch in python3. */
export function gpuStep({ rounds }: { rounds: number }): void {
  const train = ["python3", workloadFile("train.py")];
  // Runs are slow to start and differ by several percent, so each is shown.
  const stepMs = (command: Command): number => {
    const ms: number = JSON.parse(run(command).stdout).stepMs;
    printRow("one run", ...(command === train ? [] : [""]), ms.toFixed(2));
    return ms;
  };
  printRow("", "native ms", "tidemark ms", "ratio");
  const { native, ours } = medians({ native: train, ours: underTidemark(train, "--trace", "cuda") }, rounds, stepMs);
  printRow("median", native.toFixed(2), ours.toFixed(2), times(ours / native));
}
