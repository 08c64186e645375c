import { type Command, medians, printRow, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

/** Needs a GPU, and PyTorch in python3. */
export function poolStep({ rounds }: { rounds: number }): void {
  const train = ["python3", workloadFile("train.py")];
  const commands = {
    native: train,
    "--trace cuda-memory": underTidemark(train, "--trace", "cuda-memory"),
    "--trace heap,cuda": underTidemark(train),
    "PyTorch's recorder": [...train, "--history"],
  };
  const runs = new Map<Command, number[]>(Object.values(commands).map((command) => [command, []]));
  const stepMs = medians(commands, rounds, (command) => {
    runs.get(command)!.push(JSON.parse(run(command).stdout).stepMs);
    return runs.get(command)!.at(-1)!;
  });
  printRow("", "step ms", "ratio", "fastest ms", "slowest ms");
  for (const [name, command] of Object.entries(commands)) {
    const ms = stepMs[name as keyof typeof commands];
    const extremes = [Math.min, Math.max].map((extreme) => extreme(...runs.get(command)!).toFixed(2));
    printRow(name, ms.toFixed(2), times(ms / stepMs.native), ...extremes);
  }
}
