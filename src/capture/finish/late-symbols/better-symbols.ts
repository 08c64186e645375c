/** Reads a profile's binaries again, and takes from them only what says more than the profile does. */

import { isAbsolute } from "node:path";
import { sum } from "d3-array";
import type { RowSink } from "../../../profile/schema.ts";
import { sqlText } from "../../../profile/sql.ts";
import { warningRow } from "../../../profile/warning-rows.ts";
import type { Progress } from "../../../progress.ts";
import { Symbolizer } from "../../../symbols/module-symbols.ts";
import { isMangled } from "../../../symbols/names.ts";
import type { ModuleSymbols, SourceFrame, SourcePlace, Variable } from "../../../symbols/types.ts";
import { isUnnamed } from "../../../unnamed-code.ts";
import { addDataRows, addFrameRows } from "../../job-code.ts";
import type { Revision } from "./revision.ts";
import type { StoredBinary, StoredPlace } from "./stored-code.ts";

interface Gains {
  places: Set<StoredPlace>;
  data: Map<number, ModuleSymbols>;
  warnings: Map<StoredBinary, ModuleSymbols["warnings"]>;
}

/** Revises `frames`, `variables`, `module_data` and `warnings`, and the places of `binaries`. Returns those that changed. */
export async function takeBetterSymbols(
  binaries: StoredBinary[],
  revision: Revision,
  progress: Progress,
): Promise<Set<StoredPlace>> {
  const gains: Gains = { places: new Set(), data: new Map(), warnings: new Map() };
  const symbolizer = new Symbolizer();
  let done = 0;
  try {
    await Promise.all(
      binaries.map(async (binary) => {
        await readAgain(binary, symbolizer, gains);
        progress("Reading symbols", ++done, binaries.length);
      }),
    );
  } finally {
    await symbolizer.close();
  }
  await revise(gains, revision);
  return gains.places;
}

async function readAgain(binary: StoredBinary, symbolizer: Symbolizer, gains: Gains): Promise<void> {
  const { places } = binary;
  const addresses = places.map(({ address }) => address);
  for (const { id, identity, variables, hasData } of binary.modules) {
    if (!identity) continue;
    const symbols = await symbolizer.read(identity, addresses);
    const orders = places.map(({ frames }, index) =>
      compare(worthOfFrames(symbols.frames[index]!), worthOfFrames(frames)),
    );
    const isNoWorse = orders.every((order) => order >= 0);
    const isBetter = isNoWorse && orders.some((order) => order > 0);
    for (const [index, place] of places.entries()) {
      // A fuller symbol table may prefer another name for the same function.
      if (!isBetter && orders[index]! <= 0) continue;
      place.frames = symbols.frames[index]!;
      gains.places.add(place);
    }
    const warnings = gains.warnings.get(binary) ?? binary.warnings;
    if (isBetter || (isNoWorse && symbols.warnings.length < warnings.length))
      gains.warnings.set(binary, symbols.warnings);

    const order = compare(worthOfVariables(symbols.variables), worthOfVariables(variables));
    const findsData = !hasData && Object.values(symbols.dataBytes).some((bytes) => bytes > 0);
    // Batches that were read with and without debug data list a variable twice.
    if (order > 0 || (order === 0 && (findsData || distinctCount(symbols.variables) < distinctCount(variables))))
      gains.data.set(id, symbols);
  }
}

async function revise({ places, data, warnings }: Gains, revision: Revision): Promise<void> {
  const rows = await revision.load((sink: RowSink) => {
    for (const { id, moduleId, address, frames } of places) addFrameRows(id, moduleId, address, frames, sink);
    for (const [id, symbols] of data) addDataRows(id, symbols, sink);
    for (const warning of [...warnings.values()].flat()) sink.add("warnings", warningRow(warning));
  });
  if (places.size > 0) {
    await revision.replace("frames", `frame_id IN (SELECT frame_id FROM ${rows.get("frames")})`, rows.get("frames"));
  }
  for (const table of data.size > 0 ? (["variables", "module_data"] as const) : []) {
    await revision.replace(table, `module_id IN (${[...data.keys()]})`, rows.get(table));
  }
  const outdated = [...warnings.keys()].flatMap((binary) => binary.warnings.map(({ message }) => sqlText(message)));
  if (outdated.length > 0 || rows.has("warnings")) {
    await revision.replace(
      "warnings",
      `process_id IS NULL AND message IN (${["NULL", ...outdated]})`,
      rows.get("warnings"),
    );
  }
}

/** Measures of how much is known, the weightiest first. */
type Worth = number[];

const compare = (first: Worth, second: Worth): number =>
  first.map((measure, index) => measure - second[index]!).find((difference) => difference !== 0) ?? 0;

const count = <T>(items: T[], holds: (item: T) => unknown): number => items.filter(holds).length;
const distinctCount = (variables: Variable[]): number =>
  new Set(variables.map(({ kind, name, bytes, file, line }) => [kind, name, bytes, file, line].join("\0"))).size;
const hasLine = ({ line }: SourcePlace): boolean => line !== null;
const hasFolder = ({ file }: SourcePlace): boolean => file !== null && isAbsolute(file);

function worthOfFrames(frames: SourceFrame[]): Worth {
  const names = frames.map((frame) => frame.function).filter((name) => !isUnnamed(name));
  return [names.length, count(frames, hasLine), count(names, (name) => !isMangled(name)), count(frames, hasFolder)];
}

function worthOfVariables(variables: Variable[]): Worth {
  const once = (list: Variable[]) => [
    ...new Map(list.map((each) => [`${each.kind} ${each.bytes} ${each.name}`, each])).values(),
  ];
  const [all, placed] = [once(variables), once(variables.filter(hasLine))];
  const bytes = sum(all, (variable) => variable.bytes);
  return [placed.length, bytes, count(all, ({ name }) => !isMangled(name)), count(placed, hasFolder)];
}
