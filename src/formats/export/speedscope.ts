/** speedscope's own format: a sampled profile for each metric, whose weights are bytes or counts. */
import { sum } from "d3-array";
import packageJson from "../../../package.json" with { type: "json" };
import type { Exporter } from "./exporter.ts";
import { flameFinder } from "./flames.ts";
import { sumStacksWithNuma } from "./numa-sums.ts";
import { functionNamer, isByLine, titleOf, withLine } from "./stack-sums.ts";

export const exporter: Exporter = async function* (job) {
  const byLine = isByLine(job);
  const sums = await sumStacksWithNuma(job);
  const { space, metrics } = sums;
  const { locations } = job.selection.tree;
  const nameOf = functionNamer(locations);
  const boxes = locations.map(({ lineId, functionId }) => (byLine ? lineId : functionId));
  const flamesOf = flameFinder(job, sums, boxes);
  const frames: string[] = [];
  const numbers = new Map<number, number>();
  const frameOf = (at: number): number => {
    const location = locations[at]!;
    const key = boxes[at]!;
    if (!numbers.has(key)) {
      const name = byLine ? withLine(location) : nameOf(location);
      const file = location.file ?? location.module ?? undefined;
      numbers.set(key, frames.length);
      frames.push(JSON.stringify({ name, file, line: (byLine && location.line) || undefined }));
    }
    return numbers.get(key)!;
  };
  const opening = (fields: object): string => JSON.stringify(fields).slice(0, -1);

  const file = {
    $schema: "https://www.speedscope.app/file-format-schema.json",
    exporter: `tidemark@${packageJson.version}`,
    name: titleOf(job.selection),
    activeProfileIndex: 0,
  };
  yield `${opening(file)},"profiles":[`;
  for (const [index, { title, unit }] of metrics.entries()) {
    const profile = { type: "sampled", name: `${title} (${space})`, unit: unit === "bytes" ? "bytes" : "none" };
    yield `${index > 0 ? "," : ""}\n${opening(profile)},"samples":[`;
    const weights: number[] = [];
    for (const { path, weight } of flamesOf(index)) {
      yield `${weights.length > 0 ? "," : ""}\n[${path.map(frameOf)}]`;
      weights.push(weight);
    }
    yield `],"weights":[${weights}],"startValue":0,"endValue":${sum(weights)}}`;
  }
  yield `],\n"shared":{"frames":[`;
  for (const [index, frame] of frames.entries()) yield `${index > 0 ? "," : ""}\n${frame}`;
  yield "]}}\n";
};
