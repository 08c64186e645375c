import { type Command, median, printRow, run, times, underTidemark } from "./measure.ts";
import { workloadFile } from "./workloads.ts";

/** Needs a GPU, and PyTorch in python3. */
export function poolStep({ rounds }: { rounds: number }): void {
  const turns = ["python3", workloadFile("take_turns.py")];
  const worker = [...turns, "--worker"];
  const commands: Record<string, Command> = {
    native: worker,
    "--trace cuda-memory": underTidemark(worker, "--trace", "cuda-memory", "-o", "memory.tidemark"),
    "--trace cuda": underTidemark(worker, "--trace", "cuda", "-o", "cuda.tidemark"),
    "--trace heap,cuda": underTidemark(worker),
    "PyTorch's recorder": [...worker, "--history"],
  };
  const { stdout } = run([...turns, `${rounds}`, ...Object.values(commands).map((command) => JSON.stringify(command))]);
  const rows = stdout
    .trim()
    .split("\n")
    .map((line): number[] => JSON.parse(line));
  printRow("", "step ms", "ratio");
  for (const [column, name] of Object.keys(commands).entries()) {
    const ratio = median(rows.map((row) => row[column]! / row[0]!));
    printRow(name, median(rows.map((row) => row[column]!)).toFixed(2), times(ratio));
  }
}
