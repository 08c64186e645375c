import { methodNotes, numaMethod } from "../../analysis/numa/method.ts";
import { NUMA_EVENTS, NUMA_METRICS } from "../../analysis/numa/metrics.ts";
import { inWords } from "../../analysis/views/column.ts";
import { UserError } from "../../errors.ts";
import type { ExportJob } from "./exporter.ts";
import { type StackMetric, type StackSum, type StackSums, sumStacks } from "./stack-sums.ts";

/** It is charged to the stack that allocated the block. The others go to the stack that accessed or touched it. */
const OF_ALLOCATION = "crossNodeAccessesToBlocks";

const SUMMED = Object.entries(NUMA_METRICS).filter(([, { unit }]) => unit !== "share");
const NAMES = [...SUMMED.map(([name]) => name), OF_ALLOCATION];

/** As `sumStacks`, but --metric may name a NUMA metric too. With `hasAll`, they are added wherever they are known. */
export async function sumStacksWithNuma(job: ExportJob, hasAll = false): Promise<StackSums> {
  const { selection, options } = job;
  const lead = NAMES.indexOf(options.metric ?? "");
  const isWhole = [options.at, options.from, options.to].every((moment) => moment === undefined);
  const method = isWhole ? await numaMethod(selection) : undefined;
  if (lead >= 0 && !method) {
    const remedy = isWhole
      ? "was not recorded; run with --trace numa"
      : "is of the whole run; leave out --at, --from and --to";
    throw new UserError(`${options.metric} ${remedy}`);
  }
  const sums = await sumStacks(
    lead < 0 ? job : { ...job, options: { ...options, metric: undefined } },
    method ? NAMES : [],
  );
  if (!method || (lead < 0 && !hasAll)) return sums;
  for (const sentence of methodNotes(method)) job.note(sentence);
  const describe = (name: string, unit: string): StackMetric => {
    const isSampled = unit === "bytes" ? method.touchesEstimated : !method.exact;
    const tags = [isSampled && "sampled", method.simulated && "simulated"].filter(Boolean).join(", ");
    const title = `NUMA ${inWords(name)}${tags && ` (${tags})`}`;
    return { name, unit: unit === "bytes" ? "bytes" : "count", title };
  };
  const metrics = [...SUMMED.map(([name, { unit }]) => describe(name, unit)), describe(OF_ALLOCATION, "count")];
  const [stackIds, ...columns] = await selection.database.numbers(`
    SELECT stack_id::DOUBLE, ${SUMMED.map(([, { sql }]) => `(${sql})::DOUBLE`)}, 0::DOUBLE FROM ${NUMA_EVENTS}
      GROUP BY 1
    UNION ALL SELECT s.stack_id, ${SUMMED.map(() => "0")}, sum(a.count)
    FROM numa_accesses a JOIN selected_sites s USING (process_id, site) WHERE cross_node GROUP BY 1 ORDER BY ALL`);
  const zeros = (each: StackMetric[]): number[] => each.map(() => 0);
  const all = [...sums.metrics, ...metrics];
  const rest = [...all.keys()].filter((index) => hasAll || index < sums.metrics.length);
  const order = lead < 0 ? rest : [...new Set([sums.metrics.length + lead, ...rest])];
  function* everyStack(): Iterable<StackSum> {
    for (const { stackId, values } of sums.stacks()) yield { stackId, values: [...values, ...zeros(metrics)] };
    for (const [row, stackId] of stackIds!.entries()) {
      yield { stackId, values: [...zeros(sums.metrics), ...columns.map((column) => column[row]!)] };
    }
  }
  function* stacks(only?: number): Iterable<StackSum> {
    for (const stack of everyStack()) {
      const values = order.map((index) => stack.values[index]!);
      if (only === undefined ? values.some(Boolean) : values[only]) yield { ...stack, values };
    }
  }
  return { space: sums.space, metrics: order.map((index) => all[index]!), stacks };
}
