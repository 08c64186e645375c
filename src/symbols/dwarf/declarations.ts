import { uint64At } from "../elf/bytes.ts";
import { threadLocalPlace } from "../elf/symbol-table.ts";
import type { PlacedVariable } from "../variables.ts";
import { Attribute, Form, Tag } from "./constants.ts";
import type { DwarfFiles } from "./dwarf-files.ts";
import type { Entry } from "./entry.ts";
import type { Unit } from "./unit.ts";

/** With split DWARF, a module's own sections do not tell how much there is to search. */
const SEARCHED_SPLIT_BYTES = 32 << 20;

const Operation = {
  addr: 0x03,
  const4u: 0x0c,
  const8u: 0x0e,
  formTlsAddress: 0x9b,
  addrx: 0xa1,
  constx: 0xa2,
  gnuPushTlsAddress: 0xe0,
  gnuAddrIndex: 0xfb,
  gnuConstIndex: 0xfc,
};
/** How the location of a variable at a fixed address starts: its length, then the operation. */
const ADDRESS_PREFIX = Buffer.of(9, Operation.addr);

/** Fills in where the variables are defined. */
export function locateVariables(dwarf: DwarfFiles, variables: PlacedVariable[]): void {
  const byPlace = new Map(variables.map((variable) => [variable.place, variable]));
  for (const [place, entry] of declarationsOf(dwarf, [...byPlace.keys()]))
    Object.assign(byPlace.get(place)!, entry.definedAt());
}

/** The entries of the variables at these places. DWARF has no index of them by address, so this reads unit after unit. */
export function* declarationsOf(dwarf: DwarfFiles, places: number[]): Iterable<[number, Entry]> {
  const wanted = new Set(places);
  let threadLocals = places.filter((place) => place < 0).length;
  let splitBytes = 0;
  for (const offset of dwarf.main.unitOffsets()) {
    if (wanted.size === 0 || splitBytes > SEARCHED_SPLIT_BYTES) return;
    const unit = dwarf.fullUnit(dwarf.main.unitAt(offset));
    if (unit.linked !== unit) splitBytes += unit.size;
    if (threadLocals === 0 && !mayDefine(unit, wanted)) continue;
    const { positions, layouts } = unit.outline;
    for (let index = 0; index < layouts.length; index++) {
      const { tag, attributes } = layouts[index]!;
      if ((tag !== Tag.variable && tag !== Tag.commonBlock) || !attributes.includes(Attribute.location)) continue;
      const entry = unit.entryAt(positions[index]!);
      const place = placeOf(entry);
      if (!wanted.delete(place)) continue;
      if (place < 0) threadLocals--;
      yield [place, entry];
    }
  }
}

/** Looking for the bytes of an address is many times faster than reading the entries. */
function mayDefine({ buffer, linked }: Unit, wanted: Set<number>): boolean {
  if (linked.root.field(Attribute.addrBase) ?? linked.root.field(Attribute.gnuAddrBase)) return true;
  for (let at = buffer.indexOf(ADDRESS_PREFIX); at >= 0; at = buffer.indexOf(ADDRESS_PREFIX, at + 1)) {
    if (at + 10 <= buffer.length && wanted.has(uint64At(buffer, at + 2))) return true;
  }
  return false;
}

/** As `DataSymbol.place`; NaN for a variable on the stack or in a register. */
function placeOf(entry: Entry): number {
  const { unit } = entry;
  const { form, value } = entry.field(Attribute.location)!;
  if (form !== Form.exprloc && form !== Form.block1) return NaN;
  const cursor = unit.cursor(unit.buffer, value);
  const next = () => (cursor.atEnd ? 0 : cursor.byte());
  const threadLocal = (offset: number) =>
    [Operation.formTlsAddress, Operation.gnuPushTlsAddress].includes(next()) ? threadLocalPlace(offset) : NaN;
  switch (next()) {
    case Operation.addr:
      return cursor.unsigned(8);
    case Operation.addrx:
    case Operation.gnuAddrIndex:
      return unit.indexedAddress(cursor.uleb());
    case Operation.constx:
    case Operation.gnuConstIndex:
      return threadLocal(unit.indexedAddress(cursor.uleb()));
    case Operation.const4u:
      return threadLocal(cursor.unsigned(4));
    case Operation.const8u:
      return threadLocal(cursor.unsigned(8));
    default:
      return NaN;
  }
}
