import { isAbsolute, join } from "node:path";
import { bisectLeft } from "d3-array";
import type { SourcePlace } from "../types.ts";
import { Attribute, ExtendedOpcode, LOWEST_CODE_ADDRESS, Opcode } from "./constants.ts";
import { Cursor, corrupt, tableBytes } from "./cursor.ts";
import type { Unit } from "./unit.ts";

const Content = { path: 1, directoryIndex: 2 };

interface PathEntry {
  /** Resolved on demand: a unit lists hundreds of headers. */
  path: () => string;
  folder: number;
}

/** A unit's file names, and its map from addresses to lines. */
export class LineTable {
  private readonly unit: Unit;
  private readonly program: Buffer;
  private readonly instructionBytes: number;
  private readonly lineBase: number;
  private readonly lineRange: number;
  /** For each standard opcode, from 1. Higher opcodes are special: they advance both address and line. */
  private readonly operandCounts: number[];
  private readonly folders: PathEntry[];
  private readonly files: PathEntry[];
  private readonly paths = new Map<number, string>();

  constructor(unit: Unit, offset: number) {
    this.unit = unit;
    const section = unit.info.section("line");
    const cursor = new Cursor(section.read(offset, tableBytes(section, offset)));
    cursor.initialLength();
    const version = cursor.unsigned(2);
    if (version >= 5) cursor.skip(2); // address and segment sizes
    const headerBytes = cursor.offset();
    this.program = cursor.buffer.subarray(cursor.at + headerBytes);
    this.instructionBytes = cursor.byte();
    cursor.skip(version >= 4 ? 2 : 1); // operations per instruction; default_is_stmt
    this.lineBase = cursor.buffer.readInt8(cursor.skip(1));
    this.lineRange = cursor.byte() || corrupt();
    this.operandCounts = Array.from({ length: cursor.byte() - 1 }, () => cursor.byte());
    this.folders = version >= 5 ? this.readPaths(cursor) : readDwarf4Paths(cursor, 0);
    this.files = version >= 5 ? this.readPaths(cursor) : readDwarf4Paths(cursor, 3);
  }

  place(fileIndex: number | undefined, line: number | undefined): SourcePlace {
    const file = fileIndex === undefined ? "" : this.path(fileIndex);
    // Line 0 marks code that the compiler merged from several lines.
    return { file: file || null, line: file && line && line > 0 && line < 2 ** 31 ? line : null };
  }

  /** Runs the line program. `addresses` is ascending. */
  placesAt(addresses: number[]): (SourcePlace | undefined)[] {
    const places: (SourcePlace | undefined)[] = [];
    const cursor = new Cursor(this.program);
    const firstSpecial = this.operandCounts.length + 1;
    const advance = (opcode: number) => Math.floor((opcode - firstSpecial) / this.lineRange) * this.instructionBytes;
    let [address, file, line] = [0, 1, 1];
    // The row before, which holds up to the address of the next.
    let [rowFile, rowLine] = [0, 0];
    let startsSequence = true;
    let next = 0;

    while (!cursor.atEnd) {
      const opcode = cursor.byte();
      let endsSequence = false;
      if (opcode >= firstSpecial) {
        address += advance(opcode);
        line += this.lineBase + ((opcode - firstSpecial) % this.lineRange);
      } else if (opcode === Opcode.extended) {
        const operation = new Cursor(this.program, cursor.skip(cursor.uleb()));
        const extended = operation.byte();
        if (extended === ExtendedOpcode.setAddress) address = operation.unsigned(8);
        endsSequence = extended === ExtendedOpcode.endSequence;
        if (!endsSequence) continue;
      } else if (opcode !== Opcode.copy) {
        if (opcode === Opcode.advancePc) address += cursor.uleb() * this.instructionBytes;
        else if (opcode === Opcode.advanceLine) line += cursor.sleb();
        else if (opcode === Opcode.setFile) file = cursor.uleb();
        else if (opcode === Opcode.constAddPc) address += advance(255);
        else if (opcode === Opcode.fixedAdvancePc) address += cursor.unsigned(2);
        else for (let left = this.operandCounts[opcode - 1]!; left > 0; left--) cursor.uleb();
        continue;
      }

      if (startsSequence) next = address < LOWEST_CODE_ADDRESS ? addresses.length : bisectLeft(addresses, address);
      for (; next < addresses.length && addresses[next]! < address; next++) {
        places[next] ??= this.place(rowFile, rowLine);
      }
      rowFile = file;
      rowLine = line;
      startsSequence = endsSequence;
      if (endsSequence) [address, file, line] = [0, 1, 1];
    }
    return places;
  }

  private path(fileIndex: number): string {
    let path = this.paths.get(fileIndex);
    if (path === undefined) {
      const file = this.files[fileIndex];
      path = file?.path() ?? "";
      if (file && path) {
        // Folder 0 is the compilation folder, to which the others may be relative.
        const base = this.folders[0]?.path() || (this.unit.root.text(Attribute.compDir) ?? "");
        const folder = file.folder === 0 ? "" : (this.folders[file.folder]?.path() ?? "");
        path = within(base, within(folder, path));
      }
      this.paths.set(fileIndex, path);
    }
    return path;
  }

  private readPaths(cursor: Cursor): PathEntry[] {
    const fields = Array.from({ length: cursor.byte() }, () => ({ content: cursor.uleb(), form: cursor.uleb() }));
    const count = cursor.uleb();
    if (count > cursor.buffer.length) corrupt();
    return Array.from({ length: count }, () => {
      const entry = { path: () => "", folder: 0 };
      for (const { content, form } of fields) {
        const value = cursor.value(form);
        if (content === Content.path) entry.path = () => this.unit.text(form, value, cursor.buffer);
        else if (content === Content.directoryIndex) entry.folder = value;
      }
      return entry;
    });
  }
}

/** Before DWARF 5 both lists count from 1, and a file's name is followed by its folder, time and size. */
function readDwarf4Paths(cursor: Cursor, numbersPerEntry: number): PathEntry[] {
  const entries = [{ path: () => "", folder: 0 }];
  for (;;) {
    const path = cursor.string();
    if (path === "") return entries;
    const [folder = 0] = Array.from({ length: numbersPerEntry }, () => cursor.uleb());
    entries.push({ path: () => path, folder });
  }
}

function within(folder: string, path: string): string {
  return isAbsolute(path) ? path : join(folder, path);
}
