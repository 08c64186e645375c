import { bisectLeft } from "d3-array";
import { type Bytes, bytesInMemory } from "../elf/bytes.ts";
import type { ElfFile } from "../elf/elf-file.ts";
import { tableBytes } from "./cursor.ts";
import { Unit } from "./unit.ts";

/** Units refer to one another, but keeping all of a large library's would take gigabytes. */
const KEPT_UNIT_BYTES = 64 << 20;

/** Gives a section by its name without ".debug_". A missing section is empty. */
type Sections = (name: string) => Bytes;

/** `suffix` is ".dwo" for a split DWARF file. */
export function sectionsOf(elf: ElfFile, suffix = ""): Sections {
  return (name) => {
    const section = elf.section(`.debug_${name}${suffix}`);
    return section ? elf.contents(section) : bytesInMemory(Buffer.alloc(0));
  };
}

/** Remembers failures too: every unit would otherwise expand a damaged section again. */
function once<T>(compute: (name: string) => T): (name: string) => T {
  const known = new Map<string, { value: T } | { error: unknown }>();
  return (name) => {
    let outcome = known.get(name);
    if (!outcome) {
      try {
        outcome = { value: compute(name) };
      } catch (error) {
        outcome = { error };
      }
      known.set(name, outcome);
    }
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  };
}

/** The DWARF sections of one file, read and expanded when first needed. */
export class DebugInfo {
  /** The file into which dwz moved what several debug files share. */
  readonly alternate: DebugInfo | null;
  readonly section: Sections;
  readonly wholeSection = once((name) => this.section(name).read(0, this.section(name).size));
  private readonly units = new Map<number, Unit>();
  private keptBytes = 0;
  private offsets: number[] | undefined;

  constructor(sections: Sections, alternate: DebugInfo | null = null) {
    this.section = once(sections);
    this.alternate = alternate;
  }

  unitOffsets(): number[] {
    if (!this.offsets) {
      const info = this.section("info");
      const offsets = [];
      for (let offset = 0; offset < info.size; offset += tableBytes(info, offset)) offsets.push(offset);
      this.offsets = offsets;
    }
    return this.offsets;
  }

  unitBytesAt(offset: number): Buffer {
    const info = this.section("info");
    return this.units.get(offset)?.buffer ?? info.read(offset, tableBytes(info, offset));
  }

  unitAt(offset: number): Unit {
    let unit = this.units.get(offset);
    if (!unit) {
      unit = new Unit(this, offset);
      this.keptBytes += unit.size;
      if (this.keptBytes > KEPT_UNIT_BYTES) {
        this.units.clear();
        this.keptBytes = unit.size;
      }
      this.units.set(offset, unit);
    }
    return unit;
  }

  /** The unit that holds this offset in .debug_info. */
  unitAround(offset: number): Unit {
    const offsets = this.unitOffsets();
    return this.unitAt(offsets[bisectLeft(offsets, offset + 1) - 1] ?? 0);
  }
}
