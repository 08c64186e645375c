import type { OpenElf } from "./module-files.ts";
import { runTool, type Tool } from "./tools.ts";
import type { SourceFrame } from "./types.ts";

const FIRST_LLVM_WITH_ZSTD = 16;

/** Asks llvm-symbolizer or addr2line for each address's frames. Names stay mangled, and are "" if unknown. */
export async function framesFromTool(
  tool: Tool,
  file: OpenElf,
  addresses: number[],
  signal: AbortSignal,
): Promise<SourceFrame[][]> {
  const isLlvm = tool.name.includes("llvm-symbolizer");
  if (isLlvm && file.elf.usesZstd) {
    const version = (await runTool(tool, ["--version"], "", signal)).toString().match(/version (\d+)/)?.[1];
    if (Number(version) < FIRST_LLVM_WITH_ZSTD) throw new Error(`${tool.name} ${version} cannot read zstd sections`);
  }
  const args = isLlvm
    ? ["--output-style=GNU", "--addresses", "--inlines", "--no-demangle", `--obj=${file.path}`]
    : ["--addresses", "--inlines", "--functions", "-e", file.path];
  // Asked about an inlined function that has no linkage name, addr2line first names the function around it, and
  // the right one from then on.
  const repeats = isLlvm ? 1 : 2;
  const input = addresses.map((address) => `0x${address.toString(16)}\n`.repeat(repeats)).join("");
  const output = await runTool(tool, args, input, signal);

  const answers = output.toString().split(/^0x[0-9a-f]+\n/m);
  if (answers.length !== addresses.length * repeats + 1) throw new Error(`${tool.name} gave incomplete output`);
  return addresses.map((_, index) => parseFrames(answers[(index + 1) * repeats]!));
}

/** Each frame is a line with the function and a line with FILE:LINE. */
function parseFrames(answer: string): SourceFrame[] {
  const lines = answer.split("\n");
  const frames: SourceFrame[] = [];
  for (let at = 0; at + 1 < lines.length; at += 2) {
    const place = lines[at + 1]!.match(/^(?!\?\?)(.+):([1-9]\d*)( \(discriminator \d+\))?$/);
    frames.push({
      function: lines[at] === "??" ? "" : lines[at]!,
      file: place?.[1] ?? null,
      line: place ? Number(place[2]) : null,
    });
  }
  // With no line at all, the name is only that of the nearest symbol.
  return frames.some((frame) => frame.line !== null) ? frames : [];
}
