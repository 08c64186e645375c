import { resolve } from "node:path/posix";
import { bisectLeft } from "d3-array";
import { ExtendedOpcode, Opcode } from "./dwarf/constants.ts";
import { Cursor, corrupt } from "./dwarf/cursor.ts";
import type { SourcePlace } from "./types.ts";

/** NVIDIA's extended opcode. It gives the row, from 1, of the call at which the following rows were inlined. */
const INLINED_AT = 0x90;

/** The headers of the toolkit and the system, from which atomicAdd, __ldg and their like are inlined. */
const IS_INSTALLED = /^\/usr\/include\/|\/(?:targets\/[^/]+|cuda[^/]*|nvidia\/[^/]+)\/include\//;

interface LineRow {
  address: number;
  /** None at the end of a sequence. */
  place: SourcePlace | undefined;
}

/**
 * The .debug_line section of GPU code. Unlike a host's, it comes without .debug_info, and tells of inlining itself.
 * What precedes any damage in it is kept.
 */
export class GpuLines {
  private readonly rows: LineRow[] = [];
  private readonly addresses: number[];

  constructor(section: Buffer) {
    try {
      for (const cursor = new Cursor(section); !cursor.atEnd; ) {
        const end = cursor.initialLength();
        this.readUnit(new Cursor(section.subarray(cursor.at, end)));
        cursor.at = end;
      }
    } catch {
      // The instructions that are left have no line.
    }
    this.rows.sort((a, b) => a.address - b.address);
    this.addresses = this.rows.map(({ address }) => address);
  }

  /** The innermost line that is not in an installed header. */
  placeAt(address: number): SourcePlace | undefined {
    return this.rows[bisectLeft(this.addresses, address + 1) - 1]?.place;
  }

  private readUnit(cursor: Cursor): void {
    const version = cursor.unsigned(2);
    if (version > 4) return;
    const programStart = cursor.unsigned(4) + cursor.at;
    const instructionBytes = cursor.byte();
    cursor.skip(version === 4 ? 2 : 1);
    const lineBase = cursor.buffer.readInt8(cursor.skip(1));
    const lineRange = cursor.byte() || corrupt();
    const operandCounts = Array.from({ length: cursor.byte() - 1 }, () => cursor.byte());
    const files = readFiles(cursor);
    const firstSpecial = operandCounts.length + 1;
    cursor.at = programStart;

    let sequence: SourcePlace[] = [];
    let [address, file, line, caller] = [0, 1, 1, 0];
    const addRow = (): void => {
      const own = { file: files[file] ?? null, line: line > 0 && line < 2 ** 31 ? line : null };
      const place = (IS_INSTALLED.test(own.file ?? "") && sequence[caller - 1]) || own;
      sequence.push(place);
      this.rows.push({ address, place });
    };
    while (!cursor.atEnd) {
      const opcode = cursor.byte();
      if (opcode >= firstSpecial || opcode === Opcode.constAddPc) {
        const steps = (opcode === Opcode.constAddPc ? 255 : opcode) - firstSpecial;
        address += Math.floor(steps / lineRange) * instructionBytes;
        if (opcode === Opcode.constAddPc) continue;
        line += lineBase + (steps % lineRange);
        addRow();
      } else if (opcode === Opcode.extended) {
        const operation = new Cursor(cursor.buffer, cursor.skip(cursor.uleb()));
        const extended = operation.byte();
        if (extended === ExtendedOpcode.setAddress) address = operation.unsigned(8);
        if (extended === INLINED_AT) caller = operation.uleb();
        if (extended !== ExtendedOpcode.endSequence) continue;
        // Half a byte early, so that it cannot hide the start of a sequence that follows.
        this.rows.push({ address: address - 0.5, place: undefined });
        [sequence, address, file, line, caller] = [[], 0, 1, 1, 0];
      } else if (opcode === Opcode.copy) addRow();
      else if (opcode === Opcode.advancePc) address += cursor.uleb() * instructionBytes;
      else if (opcode === Opcode.advanceLine) line += cursor.sleb();
      else if (opcode === Opcode.setFile) file = cursor.uleb();
      else if (opcode === Opcode.fixedAdvancePc) address += cursor.unsigned(2);
      else for (let left = operandCounts[opcode - 1]!; left > 0; left--) cursor.uleb();
    }
  }
}

/** Folders and files count from 1. A file's name is followed by its folder, time and size. */
function readFiles(cursor: Cursor): (string | null)[] {
  const folders = [""];
  for (let folder = cursor.string(); folder !== ""; folder = cursor.string()) folders.push(folder);
  const files: (string | null)[] = [null];
  for (let name = cursor.string(); name !== ""; name = cursor.string()) {
    const [folder] = [cursor.uleb(), cursor.uleb(), cursor.uleb()];
    files.push(folders[folder]?.startsWith("/") ? resolve(folders[folder], name) : name);
  }
  return files;
}
