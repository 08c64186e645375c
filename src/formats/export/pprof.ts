/** pprof's profile.proto. Messages that follow each other merge, so the samples go out in parts and the rest last. */
import { emptyTableToken, Profile, type SampleInput, StringTable } from "pprof-format";
import { METRICS } from "../../analysis/metrics.ts";
import type { Exporter } from "./exporter.ts";
import { sumStacksWithNuma } from "./numa-sums.ts";
import { functionNamer, pathFinder, titleOf } from "./stack-sums.ts";

const SAMPLES_PER_PART = 4096;

export const exporter: Exporter = async function* (job) {
  const { space, metrics, stacks } = await sumStacksWithNuma(job);
  const { tree, profile, startNs, endNs, processes } = job.selection;
  const used = new Set<number>();
  let sample: SampleInput[] = [];
  const pathOf = pathFinder(job.selection);
  for (const { stackId, values } of stacks()) {
    const path = pathOf(stackId);
    for (const at of path) used.add(at);
    // Ids count from 1.
    if (sample.push({ locationId: path.map((at) => at + 1), value: values }) < SAMPLES_PER_PART) continue;
    yield new Profile({ sample, stringTable: new StringTable(emptyTableToken) }).encode();
    sample = [];
  }

  const stringTable = new StringTable();
  const text = (value: string | null | undefined): number => stringTable.dedup(value ?? "");
  const places = [...used].map((at) => ({ id: at + 1, ...tree.locations[at]! }));
  const functions = new Map(places.map((place) => [place.functionId, place]));
  const nameOf = functionNamer(tree.locations);
  // The first mapping is taken for the program.
  const modules = [...new Set([processes[0]?.executable ?? null, ...places.map(({ module }) => module)])];
  const mappingIds = new Map(modules.map((module, index) => [module, index + 1]));
  const symbolised = { hasFunctions: true, hasFilenames: true, hasLineNumbers: true, hasInlineFrames: true };
  const sampleType = metrics.map(({ name, unit }) => ({ type: text(METRICS[name]?.pprof ?? name), unit: text(unit) }));
  yield new Profile({
    sampleType,
    defaultSampleType: sampleType[0]!.type,
    sample,
    mapping: modules.map((module) => ({ id: mappingIds.get(module), filename: text(module), ...symbolised })),
    location: places.map(({ id, module, functionId, line }) => ({
      id,
      mappingId: mappingIds.get(module),
      line: [{ functionId, line: line ?? 0 }],
    })),
    function: [...functions].map(([id, place]) => ({
      id,
      name: text(nameOf(place)),
      systemName: text(place.function),
      filename: text(place.file),
    })),
    comment: [text(`Space ${space} of ${titleOf(job.selection)}`)],
    timeNanos: BigInt(Date.parse(profile.manifest.startedAt)) * 1_000_000n + BigInt(startNs),
    durationNanos: endNs - startNs,
    stringTable,
  }).encode();
};
