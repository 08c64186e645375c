import { expect, test } from "vitest";
import { cythonName } from "../../src/symbols/cython.ts";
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

test.each([
  ["__pyx_pf_3pkg_4grid_load_rows", "pkg.grid.load_rows"],
  ["__pyx_pf_3pkg_4grid_4load_rows", "pkg.grid.load_rows"],
  ["__pyx_pw_3pkg_4grid_4Grid_5fills_all(_object*, _object*)", "pkg.grid.Grid.fills_all"],
  ["__pyx_pf_3pkg_4grid_4Grid_fill", "pkg.grid.Grid.fill"],
  ["__pyx_pf_3pkg_4grid_4node___init__", "pkg.grid.node.__init__"],
  ["__pyx_pf_3pkg_4grid_7_private", "pkg.grid._private"],
  ["__pyx_fuse_1_0__pyx_f_3pkg_5other_sum_up", "pkg.other.sum_up"],
  ["__pyx_fuse_3__pyx_pw_3pkg_4grid_27__pyx_fuse_3__pyx_f_3pkg_4grid_count", "pkg.grid.count"],
  ["__pyx_pymod_exec_grid", "<module>"],
  ["__pyx_pf_15View_dot_MemoryView_5array_2copy", undefined],
  ["__pyx_f_3pkg_4grid___pyx_unpickle_node__set_state", undefined],
  ["__pyx_tp_new_3pkg_4grid_Grid", undefined],
  ["__Pyx_PyObject_Call", undefined],
])("the Cython name of %s is %s", (symbol, name) => expect(cythonName(symbol, "grid")).toBe(name));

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
