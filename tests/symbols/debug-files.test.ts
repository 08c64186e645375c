import { appendFileSync, copyFileSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { needs, output, scratch } from "../support/index.ts";
import {
  asOffsets,
  build,
  codes,
  identify,
  markAt,
  PLAIN_STACKS,
  PLAIN_WITHOUT_LINES,
  probedAddresses,
  read,
  stacks,
  symbolize,
} from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

/** Strips the program, and returns its new debug file. */
function separate(program: string, ...flags: string[]): string {
  const debug = `${program}.symbols`;
  output(["objcopy", "--only-keep-debug", program, debug]);
  output(["objcopy", ...flags, debug]);
  output(["objcopy", "--strip-all", `--add-gnu-debuglink=${debug}`, program]);
  return debug;
}

function move(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

describe("a separate debug file", () => {
  test.each(["none", "zlib", "zlib-gnu", "zstd"])("compressed with %s", async (method) => {
    const program = build("gcc", "plain.c");
    separate(program, `--compress-debug-sections=${method}`);
    const symbols = await symbolize(program);
    expect(stacks(symbols)).toEqual(PLAIN_STACKS);
    expect(markAt(symbols.variables[0]!)).toBe("@big_table");
    expect(symbols.warnings).toEqual([]);
  });

  test("is found in .debug, behind a symbolic link to the program", async () => {
    const program = build("gcc", "plain.c");
    move(separate(program), join(dirname(program), ".debug/plain.symbols"));
    const link = join(scratch(), "link");
    symlinkSync(program, link);
    expect(stacks(await symbolize(link))).toEqual(PLAIN_STACKS);
  });

  test("is found by build id, even when the program is gone", async () => {
    const program = build("gcc", "plain.c", ["-Wl,--build-id=0xabcdef0123456789"]);
    const root = scratch();
    move(separate(program), join(root, ".build-id/ab/cdef0123456789.debug"));
    vi.stubEnv("TIDEMARK_DEBUG_DIRS", `${scratch()}:${root}`);
    const [module, addresses] = [identify(program), probedAddresses(program)];
    expect(stacks(await read(module, addresses))).toEqual(PLAIN_STACKS);
    rmSync(program);
    const symbols = await read(module, addresses);
    expect([stacks(symbols), symbols.warnings]).toEqual([PLAIN_STACKS, []]);
  });

  test("is refused if its build id differs", async () => {
    const program = build("gcc", "plain.c", ["-Wl,--build-id"]);
    copyFileSync(build("gcc", "plain.c", ["-O1", "-Wl,--build-id"]), separate(program));
    const symbols = await symbolize(program);
    expect(stacks(symbols)).toEqual(asOffsets(program, probedAddresses(program)));
    expect(codes(symbols)).toEqual(["debug-file-mismatch"]);
  });

  test("is checked by its CRC where there is no build id", async () => {
    const program = build("gcc", "plain.c", ["-Wl,--build-id=none"]);
    const debug = separate(program);
    expect(stacks(await symbolize(program))).toEqual(PLAIN_STACKS);
    appendFileSync(debug, "x");
    const symbols = await symbolize(program);
    expect(stacks(symbols)).toEqual(asOffsets(program, probedAddresses(program)));
    expect(codes(symbols)).toEqual(["debug-file-mismatch"]);
  });
});

test.runIf(needs("dwz")).each(["-gdwarf-4", "-gdwarf-5"])("what dwz moved to a shared file, with %s", async (flag) => {
  const program = build("gcc", "plain.c", [flag]);
  const shared = join(dirname(program), "shared.debug");
  output(["dwz", "-m", shared, "-M", "shared.debug", program, build("gcc", "plain.c", [flag, "-O1"])]);
  const symbols = await symbolize(program);
  expect(stacks(symbols)).toEqual(PLAIN_STACKS);
  expect(markAt(symbols.variables[0]!)).toBe("@big_table");
  rmSync(shared);
  expect(codes(await symbolize(program))).toEqual(["debug-file-missing"]);
});

describe("split DWARF", () => {
  const dwoFiles = (program: string) =>
    readdirSync(dirname(program)).flatMap((name) => (name.endsWith(".dwo") ? join(dirname(program), name) : []));

  test.runIf(needs("llvm-dwp", "llvm") && needs("clang")).each([
    ["gcc", "-gdwarf-4", "dwp"],
    ["clang", "-gdwarf-5", "llvm-dwp"],
  ])("from %s %s, packed by %s", async (compiler, version, packer) => {
    const program = build(compiler, "plain.c", [version, "-gsplit-dwarf"]);
    // Another unit comes first, so that this one's parts do not start their sections.
    const other = build(`${compiler}++`.replace("gcc", "g"), "classes.cpp", ["-std=c++17", version, "-gsplit-dwarf"]);
    output([packer, "-o", `${program}.dwp`, ...dwoFiles(other), ...dwoFiles(program)]);
    for (const path of dwoFiles(program)) rmSync(path);
    const symbols = await symbolize(program);
    expect([stacks(symbols), symbols.warnings]).toEqual([PLAIN_STACKS, []]);
  });

  test("is found beside a program that was moved with it", async () => {
    const program = build("gcc", "plain.c", ["-gsplit-dwarf"]);
    const moved = join(scratch(), "moved");
    renameSync(dirname(program), moved);
    expect(stacks(await symbolize(join(moved, "plain")))).toEqual(PLAIN_STACKS);
  });

  test("from another build is refused, and lines remain", async () => {
    const program = build("gcc", "plain.c", ["-gsplit-dwarf"]);
    copyFileSync(dwoFiles(build("gcc", "plain.c", ["-gsplit-dwarf", "-O0"]))[0]!, dwoFiles(program)[0]!);
    const symbols = await symbolize(program);
    expect(stacks(symbols)).toEqual(["exported @leaf", "hidden @hidden", "main @cold"]);
    expect(codes(symbols)).toEqual(["debug-file-missing"]);
  });
});

test.runIf(needs("xz", "xz-utils"))("Fedora's embedded symbol table names local functions", async () => {
  const program = build("gcc", "plain.c", ["-g0"]);
  output(["objcopy", "--only-keep-debug", program, `${program}.mini`]);
  output(["xz", `${program}.mini`]);
  output(["objcopy", "--strip-all", "--add-section", `.gnu_debugdata=${program}.mini.xz`, program]);
  expect(stacks(await symbolize(program))).toEqual(PLAIN_WITHOUT_LINES);
});
