import { expect, test } from "vitest";
import { Demangler } from "../../src/symbols/demangler.ts";
import { fortranName, tidyName, withoutCloneSuffix } from "../../src/symbols/names.ts";

test.each([
  ["solve.constprop.0.isra.0.cold", "solve"],
  ["_Z5solvev._omp_fn.12", "_Z5solvev"],
  ["_Z5solvev.omp_outlined_debug__.3", "_Z5solvev"],
  ["solve.llvm.1234567", "solve"],
  ["runtime.mallocgc", "runtime.mallocgc"],
])("%s is a copy of %s", (symbol, name) => expect(withoutCloneSuffix(symbol)).toBe(name));

test.each([
  ["__grid_MOD_refine", "grid::refine"],
  ["__grid.details_MOD_refine", "grid::refine"],
  ["grid_mp_refine_", "grid::refine"],
  ["_QMgridPrefine", "grid::refine"],
  ["_QMgridFrefinePinner", "grid::refine::inner"],
  ["MAIN__", "main program"],
  ["__libc_start_main", null],
  ["dgemm_", null],
])("the Fortran name of %s is %s", (symbol, name) => expect(fortranName(symbol)).toBe(name));

test.each([
  ["std::vector<int> a::f<int>(int)", "a::f<int>(int)"],
  ["unsigned long const& f<char>(char)", "f<char>(char)"],
  ["void* A::operator new<int>(unsigned long)", "A::operator new<int>(unsigned long)"],
  ["bool operator< <int>(A<int>, A<int>)", "operator< <int>(A<int>, A<int>)"],
  ["decltype (p->x) get<P>(P)", "get<P>(P)"],
  ["f<int>(int)::{lambda()#1}::operator()() const", "f<int>(int)::{lambda()#1}::operator()() const"],
  ["(anonymous namespace)::name[abi:cxx11]()", "name()"],
])("%s reads %s", (demangled, name) => expect(tidyName(demangled)).toBe(name));

async function demangle(names: string[]): Promise<string[]> {
  const demangler = new Demangler(new AbortController().signal);
  await demangler.learn(names);
  return names.map((name) => tidyName(demangler.demangled(name)));
}

test("Rust's legacy names lose their hash and escapes", async () => {
  const symbol = "_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$8grow_one17h0123456789abcdefE";
  expect(await demangle([symbol])).toEqual(["alloc::raw_vec::RawVec<T,A>::grow_one"]);
});

test("more names than one command line holds keep their order, among odd ones", async () => {
  const names = Array.from({ length: 300 }, (_, index) => `f${index}`.padEnd(1500, "x"));
  const odd = ["_Znot mangled", "_Z1f\nv", "--help"];
  expect(await demangle([...odd, ...names.map((name) => `_Z${name.length}${name}v`)])).toEqual([
    ...odd,
    ...names.map((name) => `${name}()`),
  ]);
});
