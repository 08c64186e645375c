import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSuppressions } from "../../src/analysis/blame/suppressions.ts";
import { plainName, shortName } from "../../src/analysis/function-name.ts";
import { scratch } from "../support/index.ts";
import { column, summary, top } from "./ask.ts";
import { scenario } from "./scenario.ts";

const LIBC = "@/usr/lib/x86_64-linux-gnu/libc.so.6";
const PYTHON = "@/usr/bin/python3.11";
const JVM = "@/usr/lib/jvm/lib/server/libjvm.so";
const SITE = "/home/u/.venv/lib/python3.11/site-packages";
const MAIN = `main /home/u/app.c:9 < __libc_start_main ${LIBC} < _start`;

/** A stack, and the function that must be blamed for it. */
const STACKS: Record<string, [string, string]> = {
  libc: [`strdup ${LIBC} < label /home/u/app.c:3 < ${MAIN}`, "label"],
  "own wrapper": [`xmalloc /home/u/util.c:2 < grow /home/u/app.c:4 < ${MAIN}`, "grow"],
  "inlined C++": [
    `std::allocator<int>::allocate(unsigned long) /usr/include/c++/12/bits/allocator.h:9 + mesh() /home/u/a.cpp:5 < ${MAIN}`,
    "mesh()",
  ],
  "an aligned wrapper": [`aligned_malloc /home/u/util.c:2 < field /home/u/app.c:4 < ${MAIN}`, "field"],
  "a container's allocator": [
    "Aligned<int>::allocate(int) /home/u/a.h:2 + std::vector<int>::reserve(int) /usr/include/c++/12/vector:9 < cells() /home/u/a.cpp:5",
    "cells()",
  ],
  "a method named allocate": [`Grid::allocate() /home/u/a.cpp:2 < ${MAIN}`, "Grid::allocate()"],
  "a copy of Eigen": [
    "Eigen::internal::aligned_malloc(int) /home/u/ext/Eigen/src/Core/util/Memory.h:9 + solve() /home/u/a.cpp:7",
    "solve()",
  ],
  "a Fortran deep copy": ["grid::__copy_grid_Cell /home/u/g.f90:30 < grid::clone /home/u/g.f90:9", "grid::clone"],
  "a line of a header": [`fill(int) /usr/include/c++/12/bits/new_allocator.h:137 < ${MAIN}`, "fill(int)"],
  "a header's function, without its namespace": [
    "allocate /usr/include/c++/12/bits/new_allocator.h:137 + sort(int) /home/u/a.cpp:5",
    "sort(int)",
  ],
  "C++ without lines": [`std::vector<int>::_M_realloc_insert(int) < fill() < main`, "fill()"],
  "a callback": [`compare /home/u/app.c:6 < qsort ${LIBC} < ${MAIN}`, "compare"],
  Fortran: ["_gfortran_internal_pack @/opt/gcc/lib64/libgfortran.so.5 < grid::step /home/u/g.f90:8", "grid::step"],
  Rust: [
    "alloc::raw_vec::finish_grow /rustc/abc/library/alloc/src/raw_vec.rs:4 < serde::read /home/u/.cargo/registry/s/lib.rs:1 < app::load /home/u/main.rs:7",
    "app::load",
  ],
  "Rust's derived clone": [
    "<app::Doc as core::clone::Clone>::clone /home/u/main.rs:2 < app::backup /home/u/main.rs:8",
    "app::backup",
  ],
  "Rust without lines": [
    "<app::Doc as <[_]>::to_vec_in::ConvertVec>::to_vec::<A> < <[u8]>::concat < app::join",
    "app::join",
  ],
  "torch.compile": [
    `call /tmp/torchinductor_u/on/c${"on4".repeat(17)}.py:92 < run ${SITE}/torch/_inductor/utils.py:3 < step /home/u/train.py:8`,
    "step",
  ],
  "PyTorch Geometric's generated code": [
    `collect /tmp/torch_geometric.nn.conv.gat_conv_GATConv_propagate_lb788sss.py:85 < forward ${SITE}/torch_geometric/gat_conv.py:3 < step /home/u/train.py:8`,
    "step",
  ],
  "a JIT": [`os::malloc ${JVM} < Unsafe_AllocateMemory0 ${JVM} < [unknown code] @`, "Unsafe_AllocateMemory0"],
  "static cudart": [
    "cuMemAlloc_v2 @/usr/lib/libcuda.so.1 < libcudart_static_1f2e < app+0x1234 < cudaMalloc < cudaMalloc<float>(float**) /usr/local/cuda/include/cuda_runtime.h:7 + upload() /home/u/k.cu:3",
    "upload()",
  ],
  "a package's command": [
    `parse ${SITE}/black/parsing.py:9 < main ${SITE}/black/__init__.py:5 < <module> /home/u/.venv/bin/black:8`,
    "parse",
  ],
  "a script in the user's own bin": [`read ${SITE}/yaml/reader.py:9 < <module> /home/u/bin/tidy:8`, "<module>"],
  NumPy: [
    `PyDataMem_UserNEW @${SITE}/numpy/core/_multiarray_umath.so < ones ${SITE}/numpy/core/numeric.py:2 < _PyEval_EvalFrameDefault ${PYTHON} < load /home/u/train.py:4 < <module> /home/u/train.py:9 < Py_BytesMain ${PYTHON}`,
    "load",
  ],
  "Python's library": [
    `PyList_New /tmp/build/Objects/listobject.c:1 @/home/u/py/lib/libpython3.12.so.1.0 < loads /usr/lib/python3.12/json/__init__.py:3 < parse /home/u/train.py:5`,
    "parse",
  ],
  "generated Python": [
    `PyList_New ${PYTHON} < append <generated>:2 < __init__ <string>:3 < make /home/u/train.py:6`,
    "make",
  ],
  "python -c": [`PyList_New ${PYTHON} < loads /usr/lib/python3.12/json/__init__.py:3 < typed <string>:1`, "typed"],
  "a worker of xdist": [
    `parse ${SITE}/sympy/parser.py:9 < serve ${SITE}/execnet/gateway_base.py:5 < <module> <string>:8 < <module> <string>:1`,
    "parse",
  ],
  "a spawned worker": [
    `read ${SITE}/yaml/reader.py:9 < spawn_main /usr/lib/python3.12/multiprocessing/spawn.py:5 < <module> <string>:1`,
    "read",
  ],
  "a .pth file": [`PyList_New ${PYTHON} < hook <string>:1 < addpackage /usr/lib/python3.9/site.py:9`, "addpackage"],
  "no user code": [`xmalloc @/usr/bin/perl < Perl_newSV @/usr/bin/perl < main @/usr/bin/perl`, "Perl_newSV"],
  "only a runtime": [
    `_dl_map_object @/lib64/ld-linux-x86-64.so.2 < _dl_start @/lib64/ld-linux-x86-64.so.2`,
    "_dl_map_object",
  ],
};

test("blame lands in the user's code, in every language", async () => {
  const blocks = Object.entries(STACKS).map(([phase, [stack]], index) => ({ stack, size: index + 1, phase }));
  const rows = await top(await scenario([{ blocks }]), { by: "stack", sort: "bytes" });
  const blamed = Object.keys(STACKS).map((name, index) => [
    name,
    rows.find(({ bytes }) => bytes === index + 1).function,
  ]);
  expect(blamed).toEqual(Object.entries(STACKS).map(([name, [, culprit]]) => [name, culprit]));
});

test("--blame caller, --user-code and --skip-frames move the border", async () => {
  const stack = `H5MM_get @/usr/lib/libhdf5.so < take /home/u/lib/pool.c:2 < solve /home/u/app.c:5 < ${MAIN}`;
  const folder = await scenario([{ blocks: [{ stack, size: 8 }] }]);
  const blamed = async (options: object) => (await top(folder, options))[0].function;
  expect(await blamed({})).toBe("take");
  expect(await blamed({ blame: "caller" })).toBe("H5MM_get");
  expect(await blamed({ userCode: ["libhdf5*"] })).toBe("H5MM_get");
  expect(await blamed({ userCode: ["app.c"] })).toBe("solve");
  expect(await blamed({ skipFrames: ["lib/"] })).toBe("solve");
  expect(await blamed({ skipFrames: ["ta*", "solve"] })).toBe("main");
});

test("choosing a binary leaves out its wrappers and standard library, unless they are named", async () => {
  const stack = ["xmalloc", "std::vector<int>::resize(int)", "parse", "main"].map((name) => `${name} @/usr/bin/cc`);
  const folder = await scenario([{ blocks: [{ stack: stack.join(" < "), size: 8 }] }]);
  expect((await top(folder, { userCode: ["cc"] }))[0].function).toBe("parse");
  expect((await top(folder, { userCode: ["xmalloc"] }))[0].function).toBe("xmalloc");
});

test("without DWARF's word, a wrapper is told by its name and parameters, however few call it", async () => {
  const wrappers = ["sim_malloc", "Allocate<double>(unsigned long)", "Memory::create<int>(int*&, int, char const*)"];
  const others = ["Pair::allocate()", "Grid::allocate(int)", "node_alloc", "new_cell", "take(unsigned long)"];
  const blocks = [...wrappers, ...others].map((name) => ({ stack: `${name} /home/u/m.h:1 < ${MAIN}`, size: 1 }));
  const bytes = column(await top(await scenario([{ blocks }])), "bytes");
  expect(bytes).toEqual({ main: 3, ...Object.fromEntries(others.map((name) => [name, 1])) });
});

test("the caller of a GPU allocation is whoever called CUDA", async () => {
  const driver = "cuMemAlloc_v2 @/usr/lib/libcuda.so.1";
  const blocks = [
    { stack: `${driver} < app+0x12 < cudaMalloc < upload < ${MAIN}`, size: 1, space: "device" },
    { stack: `${driver} < libcublas.so+0x34 @/usr/lib/libcublas.so < ${MAIN}`, size: 2, space: "device" },
  ];
  const rows = await top(await scenario([{ blocks }]), { blame: "caller" });
  expect(column(rows, "bytes")).toEqual({ upload: 1, "libcublas.so+0x34": 2 });
});

test("a suppression matches any frame's function, file or module, and only changes leaks", async () => {
  const blocks = [
    { stack: `a /home/u/app.c:1 < init_cache /home/u/app.c:2 < ${MAIN}`, size: 1 },
    { stack: "b @/usr/lib/libfont.so", size: 2 },
    { stack: "c /home/u/vendor/c.c:1", size: 4 },
    { stack: "reinit_cache /home/u/app.c:7", size: 8 },
  ];
  const folder = await scenario([{ blocks }]);
  const suppressions = ["^init_*e$", "libfont", "vendor/"];
  expect(column(await top(folder, { suppressions }), "leakedBytes")).toEqual({ a: 0, b: 0, c: 0, reinit_cache: 8 });
  const { spaces } = await summary(folder, { suppressions });
  expect(spaces.heap).toMatchObject({ leakedBytes: 8, suppressedBytes: 7, bytes: 15, peakBytes: 15 });
});

test("a suppressions file reads the same however it was saved", () => {
  const text = "# known\n\nleak:café\n  leak:^init$  \nrace:other\n";
  const read = (data: string | Buffer) => {
    const path = join(scratch(), "lsan.supp");
    writeFileSync(path, data);
    return readSuppressions(path);
  };
  const utf16 = Buffer.from(`\uFEFF${text}`, "utf16le");
  const forms = [text, `\uFEFF${text}`, text.replaceAll("\n", "\r\n"), text.replaceAll("\n", "\r"), utf16];
  for (const data of [...forms, Buffer.from(utf16).swap16(), Buffer.from(text, "latin1")]) {
    expect(read(data)).toEqual(["café", "^init$"]);
  }
  expect(read(Buffer.from("leak:\x9cuvre_è", "latin1"))).toEqual(["œuvre_è"]);
  expect(() => read("leak:a\nmy_function\n")).toThrow(/:2: "my_function" is not a suppression/);
});

test.each([
  ["void ns::Grid<int, std::less<int> >::fill<T>(T (*)(int)) const", "ns::Grid::fill"],
  ["operator<<(std::ostream&, Cell const&)", "operator<<"],
  ["operator new(unsigned long)", "operator new"],
  ["alloc::slice::<impl [T]>::to_vec::<u8>", "alloc::slice::to_vec"],
  ["<app::Doc as app::Read>::read::<u8>", "<app::Doc as app::Read>::read"],
  ["main program", "main program"],
  ["main.(*Store).Put", "main.(*Store).Put"],
  ["<module>", "<module>"],
  ["<T as core::Clone>::clone", "<T as core::Clone>::clone"],
])("%s is shown as %s", (name, plain) => expect(plainName(name)).toBe(plain));

test.each([
  ["void ns::Grid<int, std::less<int> >::fill<unsigned long>(int) const", "ns::Grid<int>::fill<unsigned long>"],
  ["grow<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > >(int)", "grow<string>"],
  ["sum<std::vector<a::Cell, std::allocator<a::Cell> > >(std::map<int, int>&)", "sum<vector<Cell>>"],
  [`f<${"x".repeat(50)}>()`, `f<${"x".repeat(37)}…>`],
  ["run<int>(int)::{lambda(int)#2}::operator()(int) const", "run<int>::{lambda#2}::operator()"],
  ["std::vector<int>::resize(unsigned long)", "std::vector::resize"],
  ["app::fill::<u8>", "app::fill<u8>"],
  ["<module>", "<module>"],
])("in a table, %s is %s", (name, short) => expect(shortName(name)).toBe(short));
