import { join } from "node:path";
import type { Finding } from "../src/analysis/findings/finding.ts";
import { UserError } from "../src/errors.ts";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import { type Command, median, printRow, recordedReport, required, run, times, underTidemark } from "./measure.ts";

/** The faults of examples/cuda that cost something: the finding of each, and what it costs. */
const FAULTS: Record<string, [rule: string, unit: "ms" | "MiB"]> = {
  small_copies: ["small-copies", "ms"],
  row_by_row: ["strided-copies", "ms"],
  narrow_column: ["strided-copies", "ms"],
  pageable_async: ["pageable-async", "ms"],
  pageable_sync: ["pageable-copies", "ms"],
  taking_turns: ["blocking-copies", "ms"],
  odd_offset: ["unaligned-copy", "ms"],
  overwritten: ["dead-copy", "ms"],
  same_table: ["redundant-copy", "ms"],
  there_and_back: ["round-trip", "ms"],
  shared_grid: ["managed-ping-pong", "ms"],
  fresh_scratch: ["allocation-churn", "ms"],
  survivors: ["fragmentation", "MiB"],
  forgotten: ["leak", "MiB"],
};

type Costs = Record<string, Record<"ms" | "MiB" | "checksum", number>>;

function costsOf(command: Command): Costs {
  const [, ...lines] = run(command).stdout.trim().split("\n");
  const rows = lines.map((line) => line.split(/\s+/));
  return Object.fromEntries(rows.map(([name, ms, MiB, sum]) => [name, { ms: +ms!, MiB: +MiB!, checksum: +sum! }]));
}

function findingsOf(command: Command, trace: string): Finding[] {
  run(underTidemark(command, "--trace", trace));
  return recordedReport().findings;
}

/** Needs a GPU and nvcc. The savings are measured without Tidemark, and it fails unless each is within a factor of two. */
export function savings({ rounds }: { rounds: number }): void {
  const source = join(PACKAGE_ROOT, "examples/cuda/faults.cu");
  run([required("nvcc", "install the CUDA toolkit"), "-O2", "-g", "-arch=native", source, "-o", "faults"]);
  const faulty = [join(process.cwd(), "faults")];
  const fixed = [...faulty, "--fixed"];
  const runs = Array.from({ length: rounds }, () => [costsOf(faulty), costsOf(fixed)] as const);
  // A finding that needs no hashes is taken from a run without them, as most users will see it.
  const findings = [...findingsOf(faulty, "heap,cuda"), ...findingsOf(faulty, "heap,cuda,contents")];
  const misses = findingsOf(fixed, "heap,cuda,contents").map(
    (each) => `the fixed twin has ${each.rule} in ${each.function}`,
  );

  printRow("", "faulty", "fixed", "measured", "predicted", "ratio");
  for (const [name, [rule, unit]] of Object.entries(FAULTS)) {
    const [before, after] = [0, 1].map((side) => median(runs.map((pair) => pair[side]![name]![unit]))) as [
      number,
      number,
    ];
    const finding = findings.find((each) => each.rule === rule && each.function?.startsWith(name));
    const predicted = unit === "ms" ? (finding?.savingNs ?? 0) / 1e6 : (finding?.savingBytes ?? 0) / 2 ** 20;
    const ratio = predicted / (before - after);
    printRow(
      name,
      ...[before, after, before - after, predicted].map((each) => `${each.toFixed(1)} ${unit}`),
      times(ratio),
    );
    if (!(ratio >= 0.5 && ratio <= 2))
      misses.push(`${rule} in ${name} is ${finding ? "out by more than 2x" : "missing"}`);
    if (runs.some(([a, b]) => a[name]!.checksum !== b[name]!.checksum)) misses.push(`the fix changes ${name}'s result`);
  }
  if (misses.length > 0) throw new UserError(misses.join("; "));
}
