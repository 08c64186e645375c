/** Folded stacks, for flamegraph.pl, inferno and their kind: "main;solve;grow 4096". */
import { idOfPair } from "../../profile/ids.ts";
import { harmless } from "../../report/text.ts";
import type { Exporter } from "./exporter.ts";
import { sumStacksWithNuma } from "./numa-sums.ts";
import { functionNamer, isByLine, withLine } from "./stack-sums.ts";

export const exporter: Exporter = async function* (job) {
  const byLine = isByLine(job);
  const { stacks } = await sumStacksWithNuma(job);
  const nameOf = functionNamer(job.selection.tree.locations);
  // The format has no way to escape its separator.
  const names = job.selection.tree.locations.map((location) =>
    harmless(byLine ? withLine(location) : nameOf(location)).replaceAll(";", ":"),
  );
  const numbers = new Map(names.map((name, at) => [name, at]));
  const nameNumbers = names.map((name) => numbers.get(name)!);
  const keyOf = (path: number[]): number => path.reduce((key, at) => idOfPair(key, nameNumbers[at]!), 0);
  // Stacks that differ only in addresses share a line. Summing first spares holding the lines.
  const sums = new Map<number, number>();
  for (const { path, values } of stacks(0)) {
    const key = keyOf(path);
    sums.set(key, (sums.get(key) ?? 0) + values[0]!);
  }
  for (const { path } of stacks(0)) {
    const key = keyOf(path);
    const sum = sums.get(key);
    if (!sums.delete(key)) continue;
    const frames = path.reverse().map((at) => names[at]);
    yield `${frames.join(";")} ${sum}\n`;
  }
};
