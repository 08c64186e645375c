import { type Bytes, partOf } from "../elf/bytes.ts";
import type { ElfFile } from "../elf/elf-file.ts";
import { Cursor, corrupt } from "./cursor.ts";
import { DebugInfo, sectionsOf } from "./debug-info.ts";

/** The DW_SECT codes of the sections that each unit has a part of. Strings are shared. */
const COLUMN_CODES: Record<string, number> = { info: 1, abbrev: 3, str_offsets: 6, rnglists: 8 };
const HEADER_BYTES = 16;

/** A .dwp file: the .dwo files of a module joined section by section, with an index of who has which part. */
export class DwarfPackage {
  private readonly whole: DebugInfo;
  private readonly index: Buffer;
  /** By the id of a split unit, its row in the tables of offsets and of sizes. Rows count from 1. */
  private readonly rows = new Map<number, number>();
  private readonly columns: number[] = [];
  private readonly rowCount: number;
  /** Where the row of column codes starts. The offsets follow it, and the sizes those. */
  private readonly tablesAt: number;

  constructor(elf: ElfFile) {
    this.whole = new DebugInfo(sectionsOf(elf, ".dwo"));
    this.index = new DebugInfo(sectionsOf(elf)).wholeSection("cu_index");
    const ids = new Cursor(this.index, 4);
    const columnCount = ids.unsigned(4);
    this.rowCount = ids.unsigned(4);
    const slotCount = ids.unsigned(4);
    const rest = new Cursor(this.index, HEADER_BYTES + slotCount * 8);
    for (let slot = 0; slot < slotCount; slot++) this.rows.set(ids.unsigned(8), rest.unsigned(4));
    this.tablesAt = rest.at;
    while (this.columns.length < columnCount) this.columns.push(rest.unsigned(4));
  }

  /** The sections of the .dwo file that had this unit. */
  member(splitId: number | undefined): DebugInfo | null {
    const row = splitId && this.rows.get(splitId);
    return row ? new DebugInfo((name) => this.part(name, row)) : null;
  }

  private part(name: string, row: number): Bytes {
    if (!(name in COLUMN_CODES)) return this.whole.section(name);
    const column = this.columns.indexOf(COLUMN_CODES[name]!);
    if (column < 0) corrupt();
    const cell = (at: number) => new Cursor(this.index, this.tablesAt + (at * this.columns.length + column) * 4);
    return partOf(this.whole.section(name), cell(row).unsigned(4), cell(this.rowCount + row).unsigned(4));
  }
}
