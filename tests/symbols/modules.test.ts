import {
  copyFileSync,
  cpSync,
  mkdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { Symbolizer } from "../../src/symbols/module-symbols.ts";
import { findSymbolTool } from "../../src/symbols/tools.ts";
import { compileText, output, scratch } from "../support/index.ts";
import {
  asOffsets,
  build,
  codes,
  identify,
  PLAIN_STACKS,
  PLAIN_WITHOUT_LINES,
  PROGRAMS,
  probedAddresses,
  read,
  stacks,
  symbolize,
} from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

test("answers come in the order asked, repeats included, for reads that overlap", async () => {
  const program = build("gcc", "plain.c");
  const addresses = probedAddresses(program);
  const symbolizer = new Symbolizer();
  const orders = [[2, 0, 2, 1], [1], [0, 1]];
  const reads = orders.map((order) => order.map((index) => addresses[index]!));
  const answers = await Promise.all(reads.map((asked) => symbolizer.read(identify(program), asked)));
  expect(answers.map(stacks)).toEqual(orders.map((order) => order.map((index) => PLAIN_STACKS[index])));
});

describe("code without debug data", () => {
  test("is named by its symbols, clones and cold parts by their function", async () => {
    const program = build("gcc", "plain.c", ["-g0", "-O3"]);
    expect(output(["nm", program])).toMatch(/hidden\.(constprop|isra).*main\.cold/s);
    expect(stacks(await symbolize(program))).toEqual(PLAIN_WITHOUT_LINES);
  });

  test("never takes the name of an exported neighbour", async () => {
    const program = build("gcc", "plain.c", ["-s", "-rdynamic"]);
    const symbols = await symbolize(program);
    expect(stacks(symbols)).toEqual(["exported ?", ...asOffsets(program, probedAddresses(program).slice(1))]);
    expect(symbols.warnings).toEqual([]);
  });
});

test.each(["-fuse-ld=bfd", "-fuse-ld=gold"])("a function that %s discarded claims no code", async (linker) => {
  // Its debug data is moved to address 0, from where it reaches over all that was kept.
  const source = join(scratch(), "discarded.c");
  const unused = `void unused(void) {\n${"leaf(9);\n".repeat(3000)}}`;
  writeFileSync(source, `#include "${PROGRAMS}/plain.c"\n${unused}\n`);
  const program = build("gcc", source, ["-O1", "-ffunction-sections", "-Wl,--gc-sections", linker]);
  expect(stacks(await symbolize(program))).toEqual(PLAIN_STACKS);
});

describe("a binary that is not the one that ran gives offsets and a warning", () => {
  const rebuild = (path: string) => copyFileSync(build("gcc", "plain.c", ["-O1"]), path);
  const replaceWith = (create: (path: string) => unknown) => (path: string) => {
    rmSync(path);
    create(path);
  };
  test.each<[string, string, (path: string) => void, string]>([
    ["rebuilt", "sha1", rebuild, "binary-changed"],
    ["rebuilt with no build id", "none", rebuild, "binary-changed"],
    ["touched with no build id", "none", (path) => utimesSync(path, 1, 1), "binary-changed"],
    ["deleted", "sha1", rmSync, "binary-missing"],
    ["cut short", "sha1", (path) => truncateSync(path, 3000), "binary-unreadable"],
    ["now a script", "sha1", (path) => writeFileSync(path, "#!/bin/sh\n"), "binary-unreadable"],
    ["now a folder", "sha1", replaceWith(mkdirSync), "binary-unreadable"],
    ["now a pipe", "sha1", replaceWith((path) => output(["mkfifo", path])), "binary-unreadable"],
  ])("%s", async (_, buildId, change, code) => {
    const program = build("gcc", "plain.c", [`-Wl,--build-id=${buildId}`]);
    const [module, addresses] = [identify(program), probedAddresses(program)];
    change(program);
    const symbols = await read(module, addresses);
    expect(stacks(symbols)).toEqual(asOffsets(program, addresses));
    expect(symbols.warnings).toEqual([{ code, subject: program, message: expect.stringContaining(program) }]);
    expect(symbols.variables).toEqual([]);
  });
});

test("a build id outweighs the time", async () => {
  const program = build("gcc", "plain.c", ["-Wl,--build-id"]);
  const module = identify(program);
  utimesSync(program, 1, 1);
  expect(stacks(await read(module, probedAddresses(program)))).toEqual(PLAIN_STACKS);
});

test("the kernel's vDSO is not a missing file", async () => {
  const module = { path: "linux-vdso.so.1", buildId: null, fileBytes: 0, modifiedSeconds: 0, modifiedNs: 0 };
  const symbols = await read(module, [0x123]);
  expect([stacks(symbols), symbols.warnings]).toEqual([["linux-vdso.so.1+0x123 ?"], []]);
});

test.each([`l'été "数据" $(dir)`, "two\nlines:7", "-x \\ *"])("sources and binary in the folder %j", async (name) => {
  const folder = join(scratch(), name);
  cpSync(PROGRAMS, folder, { recursive: true });
  const program = build("gcc", join(folder, "plain.c"), [], folder);
  const symbols = await symbolize(program);
  expect(stacks(symbols)).toEqual(PLAIN_STACKS);
  expect(symbols.frames[0]![0]!.file).toBe(join(folder, "inlined.h"));
});

test("a relative source path is looked for above the binary, and otherwise stays relative", async () => {
  const root = scratch();
  cpSync(PROGRAMS, join(root, "code"), { recursive: true });
  mkdirSync(join(root, "out"));
  const flags = [`-ffile-prefix-map=${root}/out=.`, `-ffile-prefix-map=${root}/code=code`];
  const program = build("gcc", join(root, "code/plain.c"), flags, join(root, "out"));
  expect((await symbolize(program)).frames[1]![0]!.file).toBe(join(root, "code/plain.c"));
  rmSync(join(root, "code"), { recursive: true });
  expect((await symbolize(program)).frames[1]![0]!.file).toBe("code/plain.c");
});

test("without a demangler, lines remain and a warning says what to install", async () => {
  const program = build("g++", "classes.cpp");
  const [module, addresses] = [identify(program), probedAddresses(program)];
  expect(findSymbolTool()?.name).toBe("c++filt");
  vi.stubEnv("PATH", dirname(program));
  expect(findSymbolTool()).toBeNull();
  const symbols = await read(module, addresses);
  expect(stacks(symbols)[1]).toMatch(/^_ZN4mesh5label\w+ @label$/);
  expect(codes(symbols)).toEqual(["names-mangled"]);
  expect(symbols.warnings[0]!.message).toContain("install binutils");
});

test("only the needed parts of a huge file are read", async () => {
  const source = join(scratch(), "huge.c");
  writeFileSync(source, `#include "${PROGRAMS}/plain.c"\nconst char blob[32 << 20] = {1};\n`);
  const program = build("gcc", source);
  truncateSync(program, 5 * 2 ** 30);
  const [module, addresses] = [identify(program), probedAddresses(program)];
  const bytesRead = () => Number(readFileSync("/proc/thread-self/io", "utf8").match(/rchar: (\d+)/)![1]);
  const before = bytesRead();
  const symbols = await read(module, addresses);
  expect(bytesRead() - before).toBeLessThan(1 << 20);
  expect(stacks(symbols)).toEqual(PLAIN_STACKS);
});

describe("variables", () => {
  test("the 200 largest of each kind are listed with their lines, and all count in the sizes", async () => {
    const sizes = Array.from({ length: 250 }, (_, index) => (index + 1) * 64);
    const lines = sizes.map((n) => `char g${n}[${n}]; const char c${n}[${n}] = {1}; __thread char t${n}[${n}];`);
    const library = compileText("many.c", lines.join("\n"), ["-shared", "-fPIC", "-nostdlib"]);
    const { variables, dataBytes } = await read(identify(library), []);
    const file = expect.stringMatching(/\/many\.c$/);
    for (const kind of ["global", "constant", "tls"]) {
      const expected = sizes.map((bytes, index) => ({ kind, name: kind[0]! + bytes, bytes, file, line: index + 1 }));
      expect(variables.filter((each) => each.kind === kind)).toEqual(expected.reverse().slice(0, 200));
    }
    const total = sizes.reduce((sum, bytes) => sum + bytes);
    expect(dataBytes).toEqual({ global: total, constant: total, tls: total });
  });

  test("one with two names is listed once, and a function's static by its own name", async () => {
    const { variables } = await read(identify(build("gcc", "plain.c")), []);
    expect(variables.slice(0, 2).map(({ name, bytes }) => [name, bytes])).toEqual([
      ["big_table", 1 << 20],
      ["history", 2400],
    ]);
  });
});
