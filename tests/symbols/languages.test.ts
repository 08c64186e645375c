import { describe, expect, test } from "vitest";
import { findProgram } from "../../src/find-program.ts";
import type { ModuleSymbols } from "../../src/symbols/module-symbols.ts";
import { needs, output } from "../support/index.ts";
import { build, identify, markAt, PLAIN_STACKS, read, stacks, symbolize } from "./support.ts";

function variable({ variables }: ModuleSymbols, name: string): string | undefined {
  const found = variables.find((each) => each.name === name);
  return found && `${found.kind} ${found.bytes} ${markAt(found)}`;
}

const innermost = (symbols: ModuleSymbols) => stacks(symbols).map((stack) => stack.split(" < ")[0]);

const C_FLAGS = [
  "-gdwarf-5",
  "-gdwarf-4",
  "-gdwarf-5 -gdwarf64",
  "-O0",
  "-no-pie",
  "-static",
  "-gz=zlib",
  "-gdwarf-5 -gsplit-dwarf",
  "-gdwarf-4 -gsplit-dwarf",
  "-ffunction-sections -Wl,--gc-sections",
];

describe.each([
  { compiler: "gcc", cxx: "g++", lambda: "main::{lambda(int)#1}", more: ["-gdwarf-2", "-gdwarf-3"] },
  { compiler: "clang", cxx: "clang++", lambda: "main::$_0", more: ["-gdwarf-aranges"] },
])("$compiler", ({ compiler, cxx, lambda, more }) => {
  const installed = test.runIf(needs(compiler));

  installed.each([...C_FLAGS, ...more])("C with %s", async (flags) => {
    const symbols = await symbolize(build(compiler, "plain.c", flags.split(" ")));
    expect(stacks(symbols)).toEqual(PLAIN_STACKS);
    expect(variable(symbols, "big_table")).toBe("global 1048576 @big_table");
    expect(variable(symbols, "primes")).toBe("constant 400 @primes");
    // GCC's split DWARF gives a thread-local an address where its offset belongs.
    const threadLocalMark = compiler === "gcc" && flags.includes("split") ? "?" : "@per_thread";
    expect(variable(symbols, "per_thread")).toBe(`tls 512 ${threadLocalMark}`);
    expect(symbols.warnings).toEqual([]);
  });

  installed.each(["-gdwarf-5", "-gdwarf-4 -fdebug-types-section", "-gsplit-dwarf"])("C++ with %s", async (flags) => {
    const symbols = await symbolize(build(cxx, "classes.cpp", ["-std=c++17", ...flags.split(" ")]));
    expect(stacks(symbols)).toEqual([
      "mesh::Grid<int>::grow(int) @grow < mesh::build<int>(int) @build",
      "mesh::label() @label",
      "mesh::unnamed(int) @unnamed",
      "mesh::größe() @unicode",
      `${lambda}::operator()(int) const @lambda`,
    ]);
    expect(variable(symbols, "mesh::weights")).toBe("global 40000 @weights");
    expect(variable(symbols, "mesh::Grid<int>::shared")).toBe("global 2800 @shared");
  });

  installed.each(["-O0", "-O2"])("an OpenMP region belongs to its function at %s", async (level) => {
    // Not run, so that no OpenMP runtime is needed.
    const library = build(cxx, "regions.cpp", [level, "-fopenmp", "-shared", "-fPIC", "-nostdlib"]);
    const calls = [...output(["objdump", "-d", library]).matchAll(/(\w+):.*<probe@plt>$/gm)];
    const symbols = await read(
      identify(library),
      calls.map((call) => Number.parseInt(call[1]!, 16)),
    );
    // Clang does not record which instance of a template a region is from.
    const instances = compiler === "gcc" ? ["<int>(int)", "<long>(long)"] : ["", ""];
    expect(innermost(symbols).sort()).toEqual([
      "loops::spawn() @task",
      ...instances.map((instance) => `loops::sweep${instance} @region`),
    ]);
  });
});

test.each(["-gdwarf-5", "-gdwarf-2"])("link-time optimisation with %s, where units refer to others", async (flag) => {
  expect(stacks(await symbolize(build("gcc", "plain.c", ["-flto", flag])))).toEqual(PLAIN_STACKS);
});

describe.runIf(needs("gfortran"))("Fortran", () => {
  test.each(["-O0", "-O2", "-gdwarf-4"])("with %s", async (flag) => {
    const symbols = await symbolize(build("gfortran", "solver.f90", ["-fopenmp", flag]));
    expect(innermost(symbols)).toEqual([
      "grid::refine @refine",
      "grid::secret @secret",
      "grid::refine::inner @inner",
      "grid::sweep @region",
      "legacy @legacy",
      "legacy @legacy_region",
      "solver @program",
      "solver @program_region",
    ]);
    expect(variable(symbols, "grid::field")).toBe("global 160000 @field");
    expect(variable(symbols, "common /scratch/")).toBe("global 24000 @scratch");
  });

  test("without debug data", async () => {
    const { frames } = await symbolize(build("gfortran", "solver.f90", ["-fopenmp", "-O0", "-g0"]));
    expect(frames.map(([frame]) => frame!.function).join()).toBe(
      "grid::refine,grid::secret,inner,grid::sweep,legacy_,legacy_,main program,main program",
    );
  });
});

test.runIf(needs("rustc")).each([
  [[], /^<?shapes::shapes::Circle>?::measure @measure < shapes::shapes::draw @draw$/],
  [["-Csymbol-mangling-version=v0"], /^<shapes::shapes::Circle>::measure @measure < shapes::shapes::draw @draw$/],
])("Rust with %j", async (flags, expected) => {
  const symbols = await symbolize(build("rustc", "shapes.rs", flags));
  expect(stacks(symbols)).toEqual([expect.stringMatching(expected)]);
  expect(variable(symbols, "shapes::shapes::AREAS")).toBe("global 72000 @areas");
});

// Like the GPU tests, this one may skip anywhere.
test.runIf(findProgram("nvcc"))("CUDA host code", async () => {
  const symbols = await symbolize(build("nvcc", "launcher.cu"));
  expect(stacks(symbols)).toEqual(["gpu::reserve() @reserve < gpu::launch(bool) @launch"]);
});
