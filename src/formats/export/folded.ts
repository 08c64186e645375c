/** Folded stacks, for flamegraph.pl, inferno and their kind: "main;solve;grow 4096". */
import { harmless } from "../../report/text.ts";
import type { Exporter } from "./exporter.ts";
import { flameFinder } from "./flames.ts";
import { sumStacksWithNuma } from "./numa-sums.ts";
import { functionNamer, isByLine, withLine } from "./stack-sums.ts";

export const exporter: Exporter = async function* (job) {
  const byLine = isByLine(job);
  const sums = await sumStacksWithNuma(job);
  const nameOf = functionNamer(job.selection.tree.locations);
  // The format has no way to escape its separator.
  const names = job.selection.tree.locations.map((location) =>
    harmless(byLine ? withLine(location) : nameOf(location)).replaceAll(";", ":"),
  );
  const numbers = new Map(names.map((name, at) => [name, at]));
  const boxes = names.map((name) => numbers.get(name)!);
  for (const { path, weight } of flameFinder(job, sums, boxes)(0))
    yield `${path.map((at) => names[at]).join(";")} ${weight}\n`;
};
