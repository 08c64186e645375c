/** Names the pointers that a scan found in a module's variables, and those that it followed from there. */
import { group, sum } from "d3-array";
import { declarationsOf } from "./dwarf/declarations.ts";
import { DwarfFiles } from "./dwarf/dwarf-files.ts";
import { fieldPath } from "./dwarf/fields.ts";
import { SymbolTable, threadLocalPlace } from "./elf/symbol-table.ts";
import { ModuleFiles } from "./module-files.ts";
import type { ModuleIdentity, OffsetRange, PointerChain } from "./types.ts";

/** Finding a variable's type takes a search through the debug data. */
const BYTES_WORTH_FIELDS = 64 << 10;
const MOST_TYPED_VARIABLES = 16;
const SEARCHED_DWARF_BYTES = 256 << 20;

/**
 * For each chain, its variable's symbol, still mangled, and then its fields as far as the types tell them.
 * It is empty where no symbol covers the pointer. What cannot be read has been warned of with the module's code.
 */
export function readPointerNames(module: ModuleIdentity, chains: PointerChain[]): string[][] {
  const names: string[][] = chains.map(() => []);
  const files = new ModuleFiles(module, () => {});
  try {
    const table = SymbolTable.of([files.binary, files.debug].flatMap((file) => file?.elf ?? []));
    const found = chains.map((chain, index) => ({ chain, index }));
    const variables = (["variables", "thread-locals"] as const).flatMap((kind) => {
      const members = found
        .filter(({ chain }) => chain.kind === kind)
        .sort((a, b) => a.chain.steps[0]![0] - b.chain.steps[0]![0]);
      const symbols =
        table?.variablesAt(
          members.map(({ chain }) => chain.steps[0]![0]),
          kind === "thread-locals",
        ) ?? [];
      return members.flatMap((member, at) => {
        const symbol = symbols[at];
        if (!symbol) return [];
        names[member.index] = [symbol.name];
        return {
          ...member,
          start: symbol.start,
          place: kind === "variables" ? symbol.start : threadLocalPlace(symbol.start),
        };
      });
    });
    const heaviest = [...group(variables, ({ place }) => place)]
      .map(([place, members]) => ({ place, members, bytes: sum(members, ({ chain }) => chain.bytes) }))
      .filter(({ bytes }) => bytes >= BYTES_WORTH_FIELDS)
      .sort((a, b) => b.bytes - a.bytes)
      .slice(0, MOST_TYPED_VARIABLES);
    const info = files.debug?.elf.section(".debug_info");
    if (heaviest.length === 0 || !info || files.debug!.elf.expandedBytes(info) > SEARCHED_DWARF_BYTES) return names;
    const places = heaviest.map(({ place }) => place);
    for (const [place, entry] of declarationsOf(new DwarfFiles(files.debug!, files), places)) {
      for (const { chain, index, start } of heaviest[places.indexOf(place)]!.members) {
        const [[first, last], ...further] = chain.steps as [OffsetRange, ...OffsetRange[]];
        names[index]!.push(...fieldPath(entry, [[first - start, last - start], ...further]));
      }
    }
  } catch {
    // The names that were found so far stand.
  } finally {
    files.close();
  }
  return names;
}
