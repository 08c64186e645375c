import { isMangled } from "./demangler.ts";
import { bytesInMemory } from "./elf/bytes.ts";
import { ElfFile } from "./elf/elf-file.ts";
import { SymbolTable } from "./elf/symbol-table.ts";
import { ModuleFiles, type OpenElf } from "./module-files.ts";
import { framesFromTool } from "./tool-frames.ts";
import { findProgram, findSymbolTools, runTool } from "./tools.ts";
import { type ModuleIdentity, type ModuleSymbols, reasonOf, type SourceFrame, type Warn } from "./types.ts";
import { dataBytesOf, largestVariables } from "./variables.ts";

/** What a module's files say, with names still mangled. An unknown function is "". */
export type RawSymbols = Omit<ModuleSymbols, "warnings">;

/** `addresses` is ascending. Whatever cannot be read is left out, with a warning. */
export async function readModule(
  module: ModuleIdentity,
  addresses: number[],
  warn: Warn,
  signal: AbortSignal,
): Promise<RawSymbols> {
  const result: RawSymbols = {
    frames: addresses.map(() => [{ function: "", file: null, line: null }]),
    variables: [],
    dataBytes: { global: 0, constant: 0, tls: 0 },
  };
  let files: ModuleFiles | undefined;
  try {
    files = new ModuleFiles(module, warn);
    const elves = [files.binary, files.debug].flatMap((file) => file?.elf ?? []);
    if (!elves[0]) return result;
    result.dataBytes = dataBytesOf(elves[0]);
    const table = SymbolTable.of(elves);
    result.variables = table ? largestVariables(table) : [];
    if (addresses.length === 0) return result;

    const symbols = table?.functionsAt(addresses) ?? [];
    const moreSymbols = files.debug ? [] : await miniDebugSymbols(elves[0], addresses, warn, signal);
    const lines = files.debug?.elf.hasDwarf ? await sourceLines(files.debug, addresses, warn, signal) : [];
    result.frames = addresses.map((_, index) =>
      combine(lines[index] ?? [], [...(symbols[index] ?? []), ...(moreSymbols[index] ?? [])]),
    );
  } catch (error) {
    warn("binary-unreadable", `cannot be read (${reasonOf(error)}), so its code is shown as offsets`);
  } finally {
    files?.close();
  }
  return result;
}

async function sourceLines(debug: OpenElf, addresses: number[], warn: Warn, signal: AbortSignal) {
  const failures: string[] = [];
  for (const tool of findSymbolTools()) {
    try {
      return await framesFromTool(tool, debug, addresses, signal);
    } catch (error) {
      failures.push(reasonOf(error));
    }
  }
  if (failures.length > 0) warn("symbolizer-failed", `has no source lines: ${failures.join("; ")}`);
  else warn("no-symbolizer", "has no source lines: install llvm-symbolizer or binutils");
  return [];
}

/** Fedora and RHEL keep the symbols of local functions in an xz-compressed ELF file inside the stripped one. */
async function miniDebugSymbols(elf: ElfFile, addresses: number[], warn: Warn, signal: AbortSignal) {
  const section = elf.section(".gnu_debugdata");
  const xz = section && findProgram("xz");
  if (!xz) return [];
  try {
    const inner = await runTool(xz, ["--decompress"], elf.contents(section).read(0, section.size), signal);
    return SymbolTable.of([new ElfFile(bytesInMemory(inner))])?.functionsAt(addresses) ?? [];
  } catch (error) {
    warn("symbolizer-failed", `has no names for its local functions: ${reasonOf(error)}`);
    return [];
  }
}

/** Names the outermost frame by its symbol where that says more: `strdup` for `__strdup`, or a static's parameters. */
function combine(frames: SourceFrame[], symbols: string[]): SourceFrame[] {
  const outermost = frames.at(-1) ?? { function: "", file: null, line: null };
  const described = outermost.function;
  const symbol = symbols[0];
  const useSymbol = symbol !== undefined && !isMangled(described) && (isMangled(symbol) || /^(_|$)/.test(described));
  return [...frames.slice(0, -1), useSymbol ? { ...outermost, function: symbol } : outermost];
}
