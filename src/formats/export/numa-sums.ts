import { methodNotes, numaMethod } from "../../analysis/numa/method.ts";
import { NUMA_EVENTS, NUMA_METRICS } from "../../analysis/numa/metrics.ts";
import { inWords } from "../../report/numa-names.ts";
import type { ExportJob } from "./exporter.ts";
import { pathFinder, type StackMetric, type StackSum, type StackSums } from "./stack-sums.ts";

/** It is charged to the stack that allocated the block. The others go to the stack that accessed or touched it. */
const OF_ALLOCATION = "crossNodeAccessesToBlocks";

/** Adds the NUMA metrics, where NUMA was traced and the whole run is asked for. */
export async function withNuma({ selection, options, note }: ExportJob, sums: StackSums): Promise<StackSums> {
  const method = await numaMethod(selection);
  if (!method || [options.at, options.from, options.to].some((moment) => moment !== undefined)) return sums;
  for (const sentence of methodNotes(method)) note(sentence);
  const summed = Object.entries(NUMA_METRICS).filter(([, { unit }]) => unit !== "share");
  const describe = (name: string, unit: string): StackMetric => {
    const isSampled = unit === "bytes" ? method.touchesEstimated : !method.exact;
    const tags = [isSampled && "sampled", method.simulated && "simulated"].filter(Boolean).join(", ");
    const title = `NUMA ${inWords(name)}${tags && ` (${tags})`}`;
    return { name, column: name, unit: unit === "bytes" ? "bytes" : "count", title };
  };
  const metrics = [...summed.map(([name, { unit }]) => describe(name, unit)), describe(OF_ALLOCATION, "count")];
  const [stackIds, ...columns] = await selection.database.numbers(`
    SELECT stack_id::DOUBLE, ${summed.map(([, { sql }]) => `(${sql})::DOUBLE`)}, 0::DOUBLE FROM ${NUMA_EVENTS}
      GROUP BY 1
    UNION ALL SELECT s.stack_id, ${summed.map(() => "0")}, sum(a.count)
    FROM numa_accesses a JOIN selected_sites s USING (process_id, site) WHERE cross_node GROUP BY 1 ORDER BY ALL`);
  const pathOf = pathFinder(selection);
  const zeros = (each: StackMetric[]): number[] => each.map(() => 0);
  function* stacks(): Iterable<StackSum> {
    for (const { path, values } of sums.stacks()) yield { path, values: [...values, ...zeros(metrics)] };
    for (const [row, stackId] of stackIds!.entries()) {
      yield { path: pathOf(stackId), values: [...zeros(sums.metrics), ...columns.map((column) => column[row]!)] };
    }
  }
  return { ...sums, metrics: [...sums.metrics, ...metrics], stacks };
}
