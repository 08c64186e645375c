import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesInMemory } from "../../src/symbols/elf/bytes.ts";
import { Compression, expand } from "../../src/symbols/elf/compression.ts";
import { ElfFile } from "../../src/symbols/elf/elf-file.ts";
import { needs, output, scratch } from "../support/index.ts";
import { build, codes, identify, PLAIN_STACKS, PLAIN_WITHOUT_LINES, probedAddresses, read, stacks } from "./support.ts";

const RUNS = 400 * Number(process.env.FUZZ_ROUNDS ?? 1);
const MOST_GROWTH_KIB = 300 << 10;
const EXTREMES = [[0, 0, 0, 0], [0xff], [0x80], Array(4).fill(0xff), Array(12).fill(0xff), [0xff, 0xff, 0xff, 0x3f]];

const sectionOf = (file: Buffer, name: string) => new ElfFile(bytesInMemory(file)).section(name)!;

/** Copies of the file with a few bytes overwritten, in the parts that are read. */
function damaged(file: Buffer): fc.Arbitrary<Buffer> {
  const sectionTable = Number(file.readBigUInt64LE(40));
  const parts = [
    { offset: 0, size: 64 },
    { offset: sectionTable, size: file.length - sectionTable },
    ...new ElfFile(bytesInMemory(file)).sections.filter(({ name, size }) => size && /debug|tab$|note/.test(name)),
  ];
  const position = fc
    .constantFrom(...parts)
    .chain(({ offset, size }) => fc.integer({ min: offset, max: offset + size - 1 }));
  const bytes = fc.oneof(fc.constantFrom(...EXTREMES), fc.uint8Array({ minLength: 1, maxLength: 2 }));
  return fc.array(fc.tuple(position, bytes), { minLength: 1, maxLength: 4 }).map((edits) => {
    const copy = Buffer.from(file);
    for (const [at, values] of edits) Buffer.from(values).copy(copy, at);
    return copy;
  });
}

/** Changes the built program, and returns the file to damage. */
type Prepare = (program: string) => string;
const asBuilt: Prepare = (program) => program;
const compressed = (method: string) => (program: string) => {
  output(["objcopy", `--compress-debug-sections=${method}`, program]);
  return program;
};
const packed: Prepare = (program) => {
  output(["dwp", "-e", program, "-o", `${program}.dwp`]);
  return `${program}.dwp`;
};

test.runIf(needs("clang")).each<[string, string, Prepare]>([
  ["DWARF 5", "gcc -gdwarf-5", asBuilt],
  ["DWARF 4", "gcc -gdwarf-4 -flto", asBuilt],
  ["indexed forms", "clang -gdwarf-5 -ffunction-sections", asBuilt],
  ["zlib sections", "gcc", compressed("zlib")],
  ["zstd sections", "gcc", compressed("zstd")],
  ["a .dwp file", "gcc -gdwarf-4 -gsplit-dwarf", packed],
])("damage to %s gives well-formed answers in bounded memory", async (_, command, prepare) => {
  const [compiler, ...flags] = command.split(" ");
  const program = build(compiler!, "plain.c", flags);
  const target = prepare(program);
  const [module, addresses] = [identify(program), probedAddresses(program)];
  const before = process.resourceUsage().maxRSS;
  let affected = 0;
  const isWellFormed = async (file: Buffer) => {
    writeFileSync(target, file);
    const { frames, variables, dataBytes, warnings } = await read(module, addresses);
    expect(frames.map((stack) => stack.length > 0 && stack.every((frame) => frame.function))).toEqual([
      true,
      true,
      true,
    ]);
    const lines = [...frames.flat(), ...variables].map(({ line }) => line ?? 1);
    expect(lines.filter((line) => !(Number.isInteger(line) && line > 0 && line < 2 ** 31))).toEqual([]);
    const sizes = [...Object.values(dataBytes), ...variables.map(({ bytes }) => bytes)];
    expect(sizes.filter((bytes) => !Number.isSafeInteger(bytes))).toEqual([]);
    expect(warnings.filter(({ message }) => /undefined|is not a function|call stack/.test(message))).toEqual([]);
    if (warnings.length > 0 || frames[0]!.length !== 3) affected++;
  };
  await fc.assert(fc.asyncProperty(damaged(readFileSync(target)), isWellFormed), { seed: 1, numRuns: RUNS });
  expect(affected).toBeGreaterThan(RUNS / 50);
  expect(process.resourceUsage().maxRSS - before).toBeLessThan(MOST_GROWTH_KIB);
});

test("a damaged unit costs only its own lines", async () => {
  const other = `${scratch()}/other.c`;
  writeFileSync(other, "void other(void) {}");
  const program = build("gcc", "plain.c", [other]);
  const [module, addresses] = [identify(program), probedAddresses(program)];
  const inOther = Number.parseInt(output(["nm", program]).match(/(\w+) T other$/m)![1]!, 16);
  const file = readFileSync(program);
  const version = sectionOf(file, ".debug_info").offset + 4;
  file[version] = 9;
  writeFileSync(program, file);
  const symbols = await read(module, [...addresses, inOther]);
  expect(stacks(symbols)).toEqual([...PLAIN_WITHOUT_LINES, `other ${other}:1`]);
  expect(codes(symbols)).toEqual(["debug-data-unreadable"]);
});

test("a compressed section past the limit is refused with a remedy", async () => {
  const program = build("gcc", "plain.c", ["-gz=zlib"]);
  const [module, addresses] = [identify(program), probedAddresses(program)];
  expect(stacks(await read(module, addresses))).toEqual(PLAIN_STACKS);
  const file = readFileSync(program);
  file.writeBigUInt64LE(3n << 30n, sectionOf(file, ".debug_info").offset + 8);
  writeFileSync(program, file);
  const symbols = await read(module, addresses);
  expect(stacks(symbols)).toEqual(PLAIN_WITHOUT_LINES);
  expect(symbols.warnings[0]!.message).toContain("objcopy --decompress-debug-sections");
});

test.runIf(needs("zstd"))("a zstd section may be many frames, but none may ask for a huge window", () => {
  const text = Array.from({ length: 60_000 }, (_, index) => index * index).join() + " ".repeat(400_000);
  const path = `${scratch()}/frame.zst`;
  output(["zstd", "-o", path], { input: text });
  const frames = Buffer.concat([readFileSync(path), readFileSync(path)]);
  const size = 2 * text.length;
  expect(expand(Compression.zstd, frames, size).read(0, size).toString() === text + text).toBe(true);
  const windowDescriptor = frames.length / 2 + 5;
  frames[windowDescriptor] = 17 << 3;
  expect(() => expand(Compression.zstd, frames, size)).toThrow("corrupt");
});
