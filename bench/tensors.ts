import { join } from "node:path";
import type { Summary } from "../src/analysis/summary.ts";
import { formatBytes } from "../src/analysis/units.ts";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import type { Printed } from "../tests/collectors/pools/pytorch.ts";
import { savingOf } from "../tests/collectors/pools/saving.ts";
import { demand, PROFILE, printRow, realPython, run, TIDEMARK, times, underTidemark } from "./measure.ts";

const SOUND_MODES = ["plain", "checkpointing", "compiled", "fsdp", "trainer", "generate"];
const SUMS = ["parameterBytes", "gradientBytes", "optimizerBytes"] as const;
/** The recipes that have a fixed twin, and how the advice for each starts. */
const MISTAKES = {
  graphs: "Run the evaluation under",
  graphs_of_steps: "Keep loss.item()",
  gathered: "Reduce each batch's result",
  deep: "Turn on activation checkpointing",
  unrolled: "Call backward() after half",
};

/** Runs the names in one profile, each in a process of its own. */
function recordEach(script: string, names: string[]): (name: string) => Printed {
  const command = [realPython(), join(PACKAGE_ROOT, "tests/collectors/pools/programs", script), ...names];
  const { stdout, stderr } = run(underTidemark(command, "--trace", "cuda-memory"));
  const lines = (stdout.match(/^\{.*/gm) ?? []).map((line): Printed => JSON.parse(line));
  demand(lines.length === names.length, `${script} failed:\n${stderr}`);
  return (name) => lines[names.indexOf(name)]!;
}

function reportOf({ pid }: Printed): Summary {
  const report: Summary = JSON.parse(run([TIDEMARK, "report", PROFILE, "--process", `${pid}`, "--json"]).stdout);
  return { ...report, findings: report.findings.filter(({ space }) => space === "pool") };
}

/** The most of each, since the peak need not have them. */
function gradientsAndState({ pid }: Printed): number[] {
  const columns = ["gradients", "optimizer"].map(
    (each) => `coalesce(max(bytes) FILTER (category = '${each}'), 0) AS ${each}`,
  );
  const sql = `SELECT ${columns} FROM pool_categories JOIN processes USING (process_id) WHERE pid = ${pid}`;
  return Object.values(JSON.parse(run([TIDEMARK, "query", PROFILE, sql, "--json"]).stdout)[0]);
}

function llamaMisses(): string[] {
  const printedBy = recordEach("llama.py", [...SOUND_MODES, "long"]);
  const misses: string[] = [];
  printRow("Llama", "peak", "parameters", "gradients", "optimizer", "findings");
  for (const mode of SOUND_MODES) {
    const printed = printedBy(mode);
    const { spaces, pools, findings } = reportOf(printed);
    const seen = [spaces.pool!.peakBytes, pools[0]!.categories!.parameterBytes, ...gradientsAndState(printed)];
    const own = [printed.peak, ...SUMS.map((key) => printed[key] ?? 0)];
    printRow(mode, ...seen, findings.length);
    if (seen.join() !== own.join()) misses.push(`the script's own figures under ${mode} are ${own.join(", ")}`);
    misses.push(...findings.map(({ rule }) => `${mode} has the finding ${rule}`));
  }
  const evidence = reportOf(printedBy("long")).findings[0]?.evidence ?? "no finding";
  console.log(`long: ${evidence}`);
  if (!/^This batch was 4 times as long.*\(the logits/.test(evidence)) misses.push("the long batch is not explained");
  return misses;
}

function savingMisses(): string[] {
  const printedBy = recordEach(
    "recipes.py",
    Object.keys(MISTAKES).flatMap((name) => [name, `${name}:fixed`]),
  );
  printRow("advice", "measured", "predicted", "ratio");
  return Object.entries(MISTAKES).flatMap(([name, start]) => {
    const measured = printedBy(name).peak - printedBy(`${name}:fixed`).peak;
    const [finding] = reportOf(printedBy(name)).findings;
    // Only an out-of-memory finding, which has several remedies, spells out the saving of each.
    const { advice = "", savingBytes } = finding ?? {};
    const predicted = advice.startsWith(start) ? (savingBytes ?? 0) : savingOf(advice, start);
    printRow(name, formatBytes(measured), formatBytes(predicted), times(predicted / measured));
    return Math.abs(predicted / measured - 1) <= 0.1 ? [] : `the saving for ${name} is out by more than 10%`;
  });
}

/** Needs PyTorch, transformers and accelerate in python3, and a GPU or CPU_AS_GPU. It fails unless all figures agree. */
export function tensorChecks(): void {
  const misses = [...llamaMisses(), ...savingMisses()];
  demand(misses.length === 0, misses.join("; "));
}
