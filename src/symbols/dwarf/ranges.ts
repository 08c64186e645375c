import { Attribute, Form, LOWEST_CODE_ADDRESS } from "./constants.ts";
import { Cursor, corrupt } from "./cursor.ts";
import type { Entry } from "./entry.ts";
import type { Unit } from "./unit.ts";

export type Range = [start: number, end: number];

const RangeEntry = {
  endOfList: 0,
  baseAddressx: 1,
  startxEndx: 2,
  startxLength: 3,
  offsetPair: 4,
  baseAddress: 5,
  startEnd: 6,
  startLength: 7,
};
/** All 64 bits set, as a double. */
const NEW_BASE = 2 ** 64;

/** The code that a unit, a function or an inlined call covers. */
export function rangesOf(entry: Entry): Range[] {
  const list = entry.field(Attribute.ranges);
  let ranges: Range[];
  if (list) {
    ranges = entry.unit.version >= 5 ? rangeList(entry.unit, list) : dwarf4RangeList(entry.unit, list.value);
  } else {
    const start = entry.address(Attribute.lowPc) ?? 0;
    ranges = [[start, entry.address(Attribute.highPc) ?? start + (entry.number(Attribute.highPc) ?? 0)]];
  }
  return ranges.filter(([start]) => start >= LOWEST_CODE_ADDRESS);
}

function baseAddress(unit: Unit): number {
  return unit.linked.root.address(Attribute.lowPc) ?? 0;
}

function dwarf4RangeList(unit: Unit, offset: number): Range[] {
  const { linked } = unit;
  const splitBase = linked === unit ? 0 : (linked.root.number(Attribute.gnuRangesBase) ?? 0);
  const cursor = new Cursor(linked.info.wholeSection("ranges"), splitBase + offset);
  const ranges: Range[] = [];
  for (let base = baseAddress(unit); ; ) {
    const start = cursor.unsigned(8);
    const end = cursor.unsigned(8);
    if (start === 0 && end === 0) return ranges;
    if (start === NEW_BASE) base = end;
    else ranges.push([base + start, base + end]);
  }
}

function rangeList(unit: Unit, { form, value }: { form: number; value: number }): Range[] {
  const cursor = unit.cursor(unit.info.wholeSection("rnglists"), value);
  if (form === Form.rnglistx) {
    const headerBytes = unit.offsetBytes === 8 ? 20 : 12;
    const table = unit.root.number(Attribute.rnglistsBase) ?? headerBytes;
    cursor.at = table + value * unit.offsetBytes;
    cursor.at = table + cursor.offset();
  }
  const direct = () => cursor.unsigned(8);
  const indexed = () => unit.indexedAddress(cursor.uleb());
  const withLength = (start: number): Range => [start, start + cursor.uleb()];
  const ranges: Range[] = [];
  for (let base = baseAddress(unit); ; ) {
    const kind = cursor.byte();
    if (kind === RangeEntry.endOfList) return ranges;
    if (kind === RangeEntry.baseAddressx) base = indexed();
    else if (kind === RangeEntry.baseAddress) base = direct();
    else if (kind === RangeEntry.offsetPair) ranges.push([base + cursor.uleb(), base + cursor.uleb()]);
    else if (kind === RangeEntry.startxEndx) ranges.push([indexed(), indexed()]);
    else if (kind === RangeEntry.startEnd) ranges.push([direct(), direct()]);
    else if (kind === RangeEntry.startxLength) ranges.push(withLength(indexed()));
    else if (kind === RangeEntry.startLength) ranges.push(withLength(direct()));
    else corrupt();
  }
}

/** The ranges in .debug_aranges, by the offset of their unit. Clang writes none unless asked to. */
export function listedUnitRanges(section: Buffer): Map<number, Range[]> {
  const byUnit = new Map<number, Range[]>();
  for (const cursor = new Cursor(section); !cursor.atEnd; ) {
    const tableStart = cursor.at;
    const tableEnd = cursor.initialLength();
    cursor.skip(2);
    const ranges: Range[] = [];
    byUnit.set(cursor.offset(), ranges);
    // Pairs are aligned to their own size.
    cursor.at = tableStart + (cursor.offsetBytes === 8 ? 32 : 16);
    while (cursor.at + 16 <= tableEnd) {
      const start = cursor.unsigned(8);
      const end = start + cursor.unsigned(8);
      if (start >= LOWEST_CODE_ADDRESS) ranges.push([start, end]);
    }
    cursor.at = tableEnd;
  }
  return byUnit;
}
