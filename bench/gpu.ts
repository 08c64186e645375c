import { type Command, medians, printRow, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

/** Needs a GPU, and PyTorch in python3. */
export function gpuStep({ rounds }: { rounds: number }): void {
  const train = ["python3", workloadFile("train.py")];
  const stepMs = (command: Command): number => JSON.parse(run(command).stdout).stepMs;
  const { native, ours } = medians({ native: train, ours: underTidemark(train, "--trace", "cuda") }, rounds, stepMs);
  printRow("", "native ms", "tidemark ms", "ratio");
  printRow("train.py", native.toFixed(2), ours.toFixed(2), times(ours / native));
}
