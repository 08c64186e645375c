import { bisectLeft } from "d3-array";
import { INSTALLED_SOURCE } from "../../installed-code.ts";
import { forEachWithin } from "../sorted-addresses.ts";
import type { RawFrame, SourcePlace } from "../types.ts";
import { Attribute, Tag } from "./constants.ts";
import type { DwarfFiles } from "./dwarf-files.ts";
import type { Entry } from "./entry.ts";
import { functionName, rustInstance } from "./function-name.ts";
import { listedUnitRanges, type Range, rangesOf } from "./ranges.ts";
import type { Unit } from "./unit.ts";
import { isWrapper } from "./wrappers.ts";

const NOWHERE = { file: null, line: null };

/**
 * Each ascending address's frames, innermost first; none where DWARF is silent. Reads only the units that hold one.
 * A unit that cannot be read is reported, and costs only its own addresses.
 */
export function framesFromDwarf(
  dwarf: DwarfFiles,
  addresses: number[],
  report: (error: unknown) => void,
): RawFrame[][] {
  const frames: RawFrame[][] = addresses.map(() => []);
  let unresolved = addresses.length;
  const readUnit = (offset: number, listedRanges?: Range[]) => {
    if (unresolved === 0) return;
    try {
      // Every unit that uses an inline function may claim the one copy that the linker kept. The first has it.
      const wanted = new Set<number>();
      for (const [start, end] of listedRanges ?? rangesOf(dwarf.main.unitAt(offset).root)) {
        forEachWithin(addresses, start, end, (index) => frames[index]!.length === 0 && wanted.add(index));
      }
      if (wanted.size === 0) return;
      const indexes = [...wanted].sort((a, b) => a - b);
      const inUnit = indexes.map((index) => addresses[index]!);
      for (const [at, found] of framesInUnit(dwarf.fullUnit(dwarf.main.unitAt(offset)), inUnit).entries()) {
        frames[indexes[at]!] = found;
        if (found.length > 0) unresolved--;
      }
    } catch (error) {
      report(error);
    }
  };
  const listed = listedUnitRanges(dwarf.main.wholeSection("aranges"));
  for (const [offset, ranges] of listed) readUnit(offset, ranges);
  for (const offset of unresolved > 0 ? dwarf.main.unitOffsets() : []) if (!listed.has(offset)) readUnit(offset);
  return frames;
}

function framesInUnit(unit: Unit, addresses: number[]): RawFrame[][] {
  const { lines } = unit;
  const places = lines?.placesAt(addresses) ?? [];
  const innermost = innermostFunctions(unit, addresses);
  const functions = new Map<number, ReturnType<typeof describe>>();
  return addresses.map((address, index) => {
    let place = places[index];
    if (!innermost[index]) return place ? [{ function: "", ...place }] : [];
    const frames: RawFrame[] = [];
    for (let entry: Entry | undefined = innermost[index]; entry; entry = entry.parent) {
      if (!functions.has(entry.position)) functions.set(entry.position, describe(entry));
      frames.push({ ...functions.get(entry.position)!, ...(place ? ownPlace(entry, address, place) : NOWHERE) });
      if (entry.tag !== Tag.inlinedSubroutine) break;
      place = lines?.place(entry.number(Attribute.callFile), entry.number(Attribute.callLine));
    }
    return frames;
  });
}

function describe(entry: Entry): Omit<RawFrame, keyof SourcePlace> {
  const name = functionName(entry);
  const instance = rustInstance(entry, name);
  const wraps = isWrapper(entry);
  return { function: name, ...(instance && { instance }), ...(wraps !== undefined && { isWrapper: wraps }) };
}

/**
 * An optimiser can leave a call with the line of a library's header, but outside the range of the function that it
 * inlined from there. The line that called the inlined code just before it then stands in.
 */
function ownPlace(entry: Entry, address: number, place: SourcePlace): SourcePlace {
  if (!place.file || !INSTALLED_SOURCE.test(place.file)) return place;
  const definition = entry.definedAt();
  if (!definition?.file || INSTALLED_SOURCE.test(definition.file)) return place;
  if (place.line === null) return { file: definition.file, line: null };
  const { unit } = entry;
  const { positions, parents, layouts } = unit.outline;
  const own = bisectLeft(positions, entry.position);
  let nearest = { start: 0, place: definition };
  for (let index = own + 1; index < positions.length && parents[index]! >= own; index++) {
    if (parents[index] !== own || layouts[index]!.tag !== Tag.inlinedSubroutine) continue;
    const call = unit.entryAt(positions[index]!);
    const from = unit.lines!.place(call.number(Attribute.callFile), call.number(Attribute.callLine));
    for (const [start] of rangesOf(call)) {
      if (start <= address && start > nearest.start && from.file === definition.file) nearest = { start, place: from };
    }
  }
  return nearest.place;
}

function innermostFunctions(unit: Unit, addresses: number[]): (Entry | undefined)[] {
  const found: (Entry | undefined)[] = [];
  const { positions, parents, layouts } = unit.outline;
  // Whether an entry is in a function that holds one of the addresses. Only there are inlined calls worth reading.
  const inWanted = new Uint8Array(positions.length);
  for (let index = 0; index < positions.length; index++) {
    const { tag, hasCode } = layouts[index]!;
    if (tag === Tag.inlinedSubroutine) inWanted[index] = inWanted[parents[index]!] ?? 0;
    if (!hasCode || !(tag === Tag.subprogram || inWanted[index])) continue;
    const entry = unit.entryAt(positions[index]!);
    for (const [start, end] of rangesOf(entry)) {
      forEachWithin(addresses, start, end, (at) => {
        found[at] = entry;
        inWanted[index] = 1;
      });
    }
  }
  return found;
}
