import { type ElfFile, type Section, SectionFlag, SegmentFlag, SegmentType } from "./elf/elf-file.ts";
import type { DataSymbol, SymbolTable } from "./elf/symbol-table.ts";
import type { ModuleSymbols, Variable } from "./types.ts";

const MOST_PER_KIND = 200;
/** Sections that hold the program's data, as opposed to tables for the loader and the unwinder. */
const CONSTANT_SECTION = /^\.(l?rodata|l?data\.rel\.ro|nv_fatbin)/;

export type PlacedVariable = Variable & Pick<DataSymbol, "place">;

function kindOf({ name, flags }: Section): Variable["kind"] | null {
  if (!(flags & SectionFlag.alloc)) return null;
  if (flags & SectionFlag.tls) return "tls";
  if (CONSTANT_SECTION.test(name)) return "constant";
  if (!(flags & SectionFlag.write)) return null;
  return /^\.(got|plt|dynamic|relro_padding|(preinit|init|fini)_array)/.test(name) ? null : "global";
}

export function dataBytesOf(elf: ElfFile): ModuleSymbols["dataBytes"] {
  const bytes = { global: 0, constant: 0, tls: 0 };
  for (const section of elf.sections) {
    const kind = kindOf(section);
    if (kind) bytes[kind] += section.size;
  }
  for (const { type, flags, memoryBytes } of elf.sections.length === 0 ? elf.segments : []) {
    if (type === SegmentType.tls) bytes.tls += memoryBytes;
    else if (type === SegmentType.load && !(flags & SegmentFlag.execute)) {
      bytes[flags & SegmentFlag.write ? "global" : "constant"] += memoryBytes;
    }
  }
  if (!Object.values(bytes).every(Number.isSafeInteger)) throw new Error("its section sizes are corrupt");
  return bytes;
}

/** The largest variables of each kind, largest first. Names stay mangled. */
export function largestVariables(table: SymbolTable): PlacedVariable[] {
  const counts = { global: 0, constant: 0, tls: 0 };
  const kinds = new Map<Section, Variable["kind"] | null>();
  const variables = [];
  let isFortran: boolean | undefined;
  for (const { place, bytes, section, aliases } of table.data().sort((a, b) => b.bytes - a.bytes)) {
    if (!kinds.has(section)) kinds.set(section, kindOf(section));
    const kind = kinds.get(section);
    if (!kind || counts[kind]++ >= MOST_PER_KIND) continue;
    let name = table.bestName(aliases);
    if (/^[a-z][a-z0-9_]*_$/.test(name) && !name.includes("_mp_")) {
      isFortran ??= table.callsFortranRuntime();
      if (isFortran) name = `common /${name.slice(0, -1)}/`;
    }
    if (name) variables.push({ kind, name, bytes, file: null, line: null, place });
  }
  return variables;
}
