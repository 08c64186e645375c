import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { nameOfLine } from "../../../src/analysis/findings/finding.ts";
import { compile, findPython, scratch } from "../../support/index.ts";
import { recorded, top } from "./support.ts";

const python = findPython("3.12");
const CUT = "[native frames of a small block]";
const IMPORT = "[native frames of an import]";

const LIBRARY = `#include <pthread.h>
#include <stdlib.h>
static void* inner(size_t bytes) { return malloc(bytes); }
void* make(size_t bytes) { return inner(bytes); }
static void* work(void* bytes) { return make((size_t)bytes); }
void on_thread(size_t bytes) {
  pthread_t thread;
  pthread_create(&thread, 0, work, (void*)bytes);
  pthread_join(thread, 0);
}
void* _Znwm(size_t);
void* by_new(size_t bytes) { return _Znwm(bytes); }
void from_many_places(void) { ${"free(malloc(777));\n".repeat(100)} }`;

const EXTENSION = `#include <stddef.h>
void* make(size_t);
void* mine(void) { return make(3001); }`;

// It loads the user's own code after the library's caller is known.
const SCRIPT = `import ctypes, sys
library = ctypes.CDLL("site-packages/library.so", ctypes.RTLD_GLOBAL)
for _ in range(10): library.make(1001)
library.make(200_001)
library.on_thread(2001)
library.from_many_places()
for name in sys.argv[1:]: ctypes.CDLL(name).mine()
library.make(4001)
for _ in range(10): library.by_new(5001)
`;

const IMPORTS = {
  "imports.py": `import ctypes, sys
sys.path.append(sys.path[0] + "/site-packages")
for name in sys.argv[1:]: ctypes.CDLL("site-packages/library.so", ctypes.RTLD_GLOBAL), ctypes.CDLL(name)
import installed, own
`,
  "site-packages/installed.py": `import ctypes
library = ctypes.CDLL("site-packages/library.so")
library.from_many_places()
library.make(200_001)
library.on_thread(2001)
library.make(60_001)
`,
  "own.py": "import installed\ninstalled.library.make(1001)\n",
};

describe.runIf(python)("under Python", () => {
  const cwd = scratch();

  beforeAll(() => {
    mkdirSync(join(cwd, "site-packages"));
    for (const [name, text] of Object.entries({ "job.py": SCRIPT, ...IMPORTS })) writeFileSync(join(cwd, name), text);
    for (const [name, text] of Object.entries({ "site-packages/library": LIBRARY, extension: EXTENSION })) {
      writeFileSync(join(cwd, `${name}.c`), text);
      compile(join(cwd, `${name}.c`), ["-O0", "-fno-builtin", "-shared", "-fPIC", "-Wl,--no-as-needed", "-lstdc++"], {
        output: join(cwd, `${name}.so`),
      });
    }
  });

  async function run(words: string[] = [], flags: string[] = [], script = "job.py") {
    const { profile } = recorded([python!, "-S", script, ...words], { cwd, flags });
    const rows = await top(profile, { by: "stack", limit: 0 });
    const ofSize = (bytes: number) => rows.filter((row) => row.minSize === bytes);
    const stackOf = (bytes: number): string[] =>
      ofSize(bytes)[0].stack.map((frame: { function: string }) => frame.function);
    const lines = await top(profile, { by: "line", limit: 0 });
    return { rows, ofSize, stackOf, lineOf: (bytes: number) => lines.find((row) => row.maxSize === bytes) };
  }

  test("a small block keeps its Python lines and its direct caller, and a large one its whole stack", async () => {
    const { ofSize, stackOf, lineOf } = await run();
    expect(stackOf(1001)).toEqual(["inner", CUT, "<module>"]);
    expect(ofSize(1001)).toMatchObject([{ count: 10, bytes: 10_010 }]);
    expect(lineOf(4001)).toMatchObject({ function: "<module>", line: 8 });
    expect(stackOf(2001)).toEqual(["inner", CUT]);
    expect(stackOf(5001)).toEqual(["by_new", CUT, "<module>"]);
    expect(ofSize(5001)).toMatchObject([{ count: 10 }]);
    expect(stackOf(200_001).join(" ")).toMatch(/^inner make .*ffi_call.* <module> .* _start$/);

    const many = ofSize(777);
    expect(many.length).toBeLessThanOrEqual(33);
    expect(many.reduce((sum, row) => sum + row.count, 0)).toBe(100);
    expect(many.map((row) => row.stack[0].function)).toContain("[other native callers]");
  });

  test("a stack through the user's own library is whole, and is blamed on that", async () => {
    const { stackOf, lineOf } = await run(["./extension.so"]);
    expect(lineOf(3001)).toMatchObject({ function: "mine", file: join(cwd, "extension.c"), line: 3 });
    expect(stackOf(3001).join(" ")).toMatch(/^inner make mine .* _start$/);
    expect(stackOf(4001)).toEqual(["inner", CUT, "<module>"]);
    expect(stackOf(5001)).toEqual(["by_new", CUT, "<module>"]);
  });

  test.each([[[]], [["./extension.so"]]])(
    "an installed module's import has one site for its small blocks %j",
    async (own) => {
      const { rows, ofSize, stackOf } = await run(own, [], "imports.py");
      const module = rows.find((row) => row.maxSize === 60_001)!;
      expect(module.bytes).toBeGreaterThanOrEqual(100 * 777 + 60_001);
      expect(module.stack).toMatchObject([
        { function: IMPORT },
        { function: "<module>", file: join(cwd, "site-packages/installed.py"), line: null },
        { function: "<module>", line: 4 },
      ]);
      expect(nameOfLine(module.stack[1])).toBe("<module> (installed.py)");
      expect(ofSize(200_001)[0].stack[2].line).toBe(4);
      expect(stackOf(200_001)).toEqual(["inner", IMPORT, "<module>", "<module>"]);
      expect(stackOf(1001)).toEqual(["inner", IMPORT, "<module>", "<module>"]);
      expect(stackOf(2001)).toEqual(["inner", CUT]);
    },
  );

  test("--trace python-imports keeps the lines of an installed module", async () => {
    const { ofSize } = await run([], ["--trace", "python-imports"], "imports.py");
    expect(ofSize(777).reduce((sum, row) => sum + row.count, 0)).toBe(100);
    expect(ofSize(60_001)[0].stack).toContainEqual(expect.objectContaining({ function: "<module>", line: 6 }));
  });

  test("--full-detail keeps every stack whole", async () => {
    const { ofSize, stackOf } = await run([], ["--full-detail"]);
    expect(stackOf(1001).join(" ")).toMatch(/^inner make .* _start$/);
    expect(stackOf(2001).slice(0, 3)).toEqual(["inner", "make", "work"]);
    expect(ofSize(777)).toHaveLength(100);
  });
});

test("NVIDIA's assembler keeps short stacks with no Python", async () => {
  const stacksAs = async (name: string, flags: string[] = []) => {
    const program = compile("tests/collectors/heap/programs/many_stacks.c", [], { output: join(scratch(), name) });
    const rows = await top(recorded([program, "6"], { flags }).profile, { by: "stack", limit: 0 });
    return rows.filter((row) => row.minSize === 24).map((row) => [row.function, row.count]);
  };
  // The process's first block keeps its whole stack.
  expect(await stacksAs("ptxas")).toEqual(expect.arrayContaining([["branch", expect.toBeOneOf([63, 64])]]));
  expect(await stacksAs("ptxas", ["--full-detail"])).toHaveLength(64);
  expect(await stacksAs("ptxas_test")).toHaveLength(64);
});
