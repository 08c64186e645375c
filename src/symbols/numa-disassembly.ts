import { SymbolTable } from "./elf/symbol-table.ts";
import { ModuleFiles } from "./module-files.ts";
import { runTool, type Tool } from "./tools.ts";
import type { ModuleIdentity } from "./types.ts";

export interface Extent {
  start: number;
  end: number;
}

export interface Instruction {
  address: number;
  bytes: number;
  text: string;
}

/** For each of the sorted addresses, the extent of its function. There are none if the binary has changed or is gone. */
export function functionExtents(module: ModuleIdentity, addresses: number[]): (Extent | undefined)[] | undefined {
  const files = new ModuleFiles(module, () => {});
  try {
    if (!files.binary) return undefined;
    const elves = [files.binary, files.debug].flatMap((file) => file?.elf ?? []);
    return SymbolTable.of(elves)?.extentsAt(addresses) ?? [];
  } finally {
    files.close();
  }
}

/** `tool` is GNU objdump, and `path` is absolute. */
export async function disassemble(tool: Tool, path: string, { start, end }: Extent): Promise<Instruction[]> {
  const range = [`--start-address=${start}`, `--stop-address=${end}`];
  const words = ["--disassemble", "--demangle", "--insn-width=16", ...range, path];
  const listing = await runTool(tool, words, "", new AbortController().signal);
  return [...listing.toString().matchAll(/^ *([\da-f]+):\t([\da-f ]+)\t(.+)$/gm)].map(([, address, bytes, text]) => ({
    address: Number.parseInt(address!, 16),
    bytes: bytes!.trim().split(" ").length,
    text: text!.trim().replace(/\s+/g, " "),
  }));
}
