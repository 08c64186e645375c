import { bisectLeft } from "d3-array";
import { stringAt } from "../elf/bytes.ts";
import { Abbreviations } from "./abbreviations.ts";
import { Attribute, Form, UnitType } from "./constants.ts";
import { Cursor, corrupt } from "./cursor.ts";
import type { DebugInfo } from "./debug-info.ts";
import { Entry } from "./entry.ts";
import { LineTable } from "./line-table.ts";
import { type Outline, readOutline } from "./outline.ts";

/** A compilation unit. Positions count from its first byte. */
export class Unit {
  readonly info: DebugInfo;
  readonly offset: number;
  readonly buffer: Buffer;
  readonly version: number;
  readonly offsetBytes: number;
  readonly root: Entry;
  /** The unit that has the addresses and the line table: this one, or the skeleton of a split unit. */
  linked: Unit = this;
  private readonly headerId: number | undefined;
  private readonly abbreviations: Abbreviations;
  private knownOutline: Outline | undefined;
  private knownLines: LineTable | undefined;

  constructor(info: DebugInfo, offset: number) {
    this.info = info;
    this.offset = offset;
    this.buffer = info.unitBytesAt(offset);
    const cursor = new Cursor(this.buffer);
    cursor.initialLength();
    this.offsetBytes = cursor.offsetBytes;
    this.version = cursor.unsigned(2);
    if (this.version < 2 || this.version > 5) throw new Error(`it uses DWARF version ${this.version}`);

    // Beside the offset of the abbreviations is the address size, which in a 64-bit file is 8.
    const type = this.version >= 5 ? cursor.byte() : UnitType.compile;
    if (this.version >= 5) cursor.skip(1);
    this.abbreviations = new Abbreviations(this.cursor(info.wholeSection("abbrev"), cursor.offset()), this.version);
    if (this.version < 5) cursor.skip(1);
    if (type === UnitType.skeleton || type === UnitType.splitCompile) this.headerId = cursor.unsigned(8);
    if (type === UnitType.type || type === UnitType.splitType) cursor.skip(8 + this.offsetBytes);
    this.root = this.entryAt(cursor.at);
  }

  get size(): number {
    return this.buffer.length;
  }

  /** Equal in a skeleton and the split unit that was compiled with it. */
  get splitId(): number | undefined {
    return this.headerId ?? this.root.number(Attribute.gnuDwoId);
  }

  get outline(): Outline {
    this.knownOutline ??= readOutline(this.cursor(this.buffer, this.root.position), this.abbreviations);
    return this.knownOutline;
  }

  get lines(): LineTable | undefined {
    const offset = this.linked.root.number(Attribute.stmtList);
    if (offset !== undefined) this.knownLines ??= new LineTable(this.linked, offset);
    return this.knownLines;
  }

  cursor(buffer: Buffer, at: number): Cursor {
    const cursor = new Cursor(buffer, at);
    cursor.offsetBytes = this.offsetBytes;
    return cursor;
  }

  entryAt(position: number, cursor = this.cursor(this.buffer, position)): Entry {
    const layout = this.abbreviations.get(cursor.uleb());
    const values = layout.forms.map((form, index) => layout.constants?.[index] ?? cursor.value(form));
    return new Entry(this, position, layout, values);
  }

  childrenOf(position: number): Entry[] {
    const cursor = this.cursor(this.buffer, position);
    const children: Entry[] = [];
    for (let depth = Number(this.entryAt(position, cursor).hasChildren); depth > 0; ) {
      if (this.buffer[cursor.at] === 0) {
        cursor.skip(1);
        depth--;
        continue;
      }
      const entry = this.entryAt(cursor.at, cursor);
      if (depth === 1) children.push(entry);
      if (entry.hasChildren) depth++;
    }
    return children;
  }

  parentOf(position: number): Entry | undefined {
    const { positions, parents } = this.outline;
    const index = bisectLeft(positions, position);
    const parent = positions[index] === position ? parents[index]! : -1;
    return parent < 0 ? undefined : this.entryAt(positions[parent]!);
  }

  /** `buffer` is the one that the value was read from. */
  text(form: number, value: number, buffer: Buffer): string {
    if (form === Form.string) return new Cursor(buffer, value).string();
    if (form === Form.strp) return stringAt(this.info.section("str"), value);
    if (form === Form.lineStrp) return stringAt(this.info.section("line_str"), value);
    if (form === Form.gnuStrpAlt) return this.info.alternate ? stringAt(this.info.alternate.section("str"), value) : "";
    const headerBytes = this.version >= 5 ? 2 * this.offsetBytes : 0;
    const base = this.root.number(Attribute.strOffsetsBase) ?? headerBytes;
    const offset = this.cursor(this.info.wholeSection("str_offsets"), base + value * this.offsetBytes).offset();
    return stringAt(this.info.section("str"), offset);
  }

  indexedAddress(index: number): number {
    const { root, info } = this.linked;
    const base = root.number(Attribute.addrBase) ?? root.number(Attribute.gnuAddrBase) ?? corrupt();
    return new Cursor(info.wholeSection("addr"), base + index * 8).unsigned(8);
  }
}
