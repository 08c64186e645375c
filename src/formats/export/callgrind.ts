/** Callgrind's format, for KCachegrind and callgrind_annotate: each metric is an event, charged to lines and calls. */
import packageJson from "../../../package.json" with { type: "json" };
import type { Location } from "../../analysis/call-tree.ts";
import type { Selection } from "../../analysis/selection.ts";
import { harmless } from "../../report/text.ts";
import type { Exporter } from "./exporter.ts";
import { sumStacksWithNuma } from "./numa-sums.ts";
import { functionNamer, pathFinder, type StackSums, titleOf } from "./stack-sums.ts";

interface Call {
  line: number;
  callee: Routine;
  /** Calls are not counted, so the allocations beneath stand for them. */
  costs: number[];
}

/** A function at one level of recursion. As in Callgrind, the second is f'2, so that no cost counts twice. */
interface Routine {
  number: number;
  location: Location;
  level: number;
  ownCosts: Map<number, number[]>;
  /** By the callee's number, and then by line. */
  calls: Map<number, Map<number, Call>>;
}

export const exporter: Exporter = async function* (job) {
  const sums = await sumStacksWithNuma(job, true);
  const { space, metrics } = sums;
  const { routines, totals } = callGraph(sums, job.selection);
  const countAt = metrics.findIndex(({ name }) => name === "count");
  const [objects, files, names] = [compressor(), compressor(), compressor()];
  const nameOf = functionNamer(job.selection.tree.locations);
  const place = ({ location, level }: Routine, object: string, file: string, name: string): string =>
    `${object}=${objects(location.module ?? "???")}\n${file}=${files(location.file ?? "???")}\n` +
    `${name}=${names(level > 1 ? `${nameOf(location)}'${level}` : nameOf(location))}\n`;

  yield `# callgrind format\nversion: 1\ncreator: tidemark-${packageJson.version}\n`;
  yield `cmd: ${harmless(titleOf(job.selection))}\ndesc: Space: ${space}\npositions: line\n`;
  for (const { name, title } of metrics) yield `event: ${name} : ${title}\n`;
  yield `events: ${metrics.map(({ name }) => name).join(" ")}\nsummary: ${totals.join(" ")}\n`;
  for (const routine of routines) {
    yield `\n${place(routine, "ob", "fl", "fn")}`;
    for (const [line, costs] of routine.ownCosts) yield `${line} ${costs.join(" ")}\n`;
    for (const calls of routine.calls.values()) {
      for (const { line, callee, costs } of calls.values()) {
        yield `${place(callee, "cob", "cfi", "cfn")}calls=${Math.max(costs[countAt]!, 1)} ${callee.location.line ?? 0}\n`;
        yield `${line} ${costs.join(" ")}\n`;
      }
    }
  }
};

function callGraph({ metrics, stacks }: StackSums, selection: Selection): { routines: Routine[]; totals: number[] } {
  const { locations } = selection.tree;
  const zeros = (): number[] => metrics.map(() => 0);
  const add = (sums: number[], values: number[]): void => {
    for (let index = 0; index < values.length; index++) sums[index]! += values[index]!;
  };
  const routines = new Map<number, Routine>();
  const levels = new Int32Array(locations.length + 1);
  const totals = zeros();
  const pathOf = pathFinder(selection);
  for (const { stackId, values } of stacks()) {
    const path = pathOf(stackId);
    let caller: Routine | undefined;
    let line = 0;
    for (const at of path.reverse()) {
      const location = locations[at]!;
      const level = ++levels[location.functionId]!;
      const number = level * levels.length + location.functionId;
      const callee = entry(routines, number, () => ({
        number,
        location,
        level,
        ownCosts: new Map(),
        calls: new Map(),
      }));
      if (caller) {
        const calls = entry(caller.calls, number, () => new Map<number, Call>());
        add(entry(calls, line, () => ({ line, callee, costs: zeros() })).costs, values);
      }
      caller = callee;
      line = location.line ?? 0;
    }
    add(entry(caller!.ownCosts, line, zeros), values);
    add(totals, values);
    for (const at of path) levels[locations[at]!.functionId] = 0;
  }
  return { routines: [...routines.values()], totals };
}

function entry<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

/** Names are given once as "(7) name", and then as "(7)". That also protects a name that starts with a bracket. */
function compressor(): (name: string) => string {
  const numbers = new Map<string, number>();
  return (name) => {
    if (numbers.has(name)) return `(${numbers.get(name)})`;
    numbers.set(name, numbers.size + 1);
    return `(${numbers.size}) ${harmless(name).trim() || "???"}`;
  };
}
