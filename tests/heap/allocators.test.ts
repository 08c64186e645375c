import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, compileText, needs, output, ROOT, scratch } from "../support/index.ts";
import { callers, program, recorded, summary, top, warningCodes } from "./support.ts";

for (const [name, library, header, debianPackage] of [
  ["JEMALLOC", "jemalloc", "jemalloc/jemalloc.h", "libjemalloc-dev"],
  ["TCMALLOC", "tcmalloc_minimal", "gperftools/tcmalloc.h", "libgoogle-perftools-dev"],
  ["MIMALLOC", "mimalloc", "mimalloc.h", "libmimalloc-dev"],
]) {
  test.runIf(needs(`/usr/include/${header}`, debianPackage)).each(["lazy", "now"])(
    `${library} and its own API, bound %s`,
    async (binding) => {
      const { profile } = recorded([program("allocator_apis.c", [`-D${name}`, `-l${library}`, `-Wl,-z,${binding}`])]);
      expect(await callers(profile, { blame: "user" })).toMatchObject({
        own_api: { count: 3, bytes: 300, leakedBytes: 100 },
        resized: { count: 6, bytes: 606, leakedBytes: 200 },
        standard: { count: 3, bytes: 900, leakedBytes: 300 },
        by_lookup: { count: 3, bytes: 1200, leakedBytes: 400 },
        copied: { count: 3, bytes: 15, leakedBytes: 5 },
      });
      const { processes, spaces, warnings } = await summary(profile);
      expect(processes[0]!.allocator).toContain(library);
      expect(spaces.mmap?.count ?? 0).toBe(0);
      expect(warnings).toEqual([]);
    },
  );
}

test("a program that probes for an allocator does not find one in us", () => {
  const source =
    "void* mallocx() __attribute__((weak)); void* tc_malloc() __attribute__((weak));\nint main() { return mallocx || tc_malloc; }";
  expect(recorded([compileText("probe.c", source)]).status).toBe(0);
});

test("an allocator's calls to itself do not count twice", async () => {
  const allocator = program("bump_allocator.c", ["-shared", "-fPIC"], join(scratch(), "libbump.so"));
  const rows = await top(recorded([program("openmp.c", [allocator])]).profile, { by: "function", blame: "caller" });
  expect(rows).toMatchObject([{ function: "main", count: 4000, leakedBytes: 0 }]);
});

test("an allocator that a script preloads in front of us is still seen", async () => {
  const allocator = program("bump_allocator.c", ["-shared", "-fPIC"], join(scratch(), "libbump.so"));
  const script = `LD_PRELOAD="${allocator}:$LD_PRELOAD" exec "$0"`;
  const { profile } = recorded(["sh", "-c", script, program("openmp.c")]);
  expect((await callers(profile)).main.count).toBe(4000);
  expect((await summary(profile)).processes.at(-1)!.allocator).toContain("libbump");
});

test("a malloc in the executable is a warning", async () => {
  const { profile } = recorded([program("openmp.c", [join(ROOT, "tests/heap/programs/bump_allocator.c")])]);
  expect(await warningCodes(profile)).toEqual(["own-allocator"]);
});

test("tidemark.h reports a custom allocator, pauses and phases", async () => {
  const { profile } = recorded([program("annotated.c", ["-ldl"])]);
  expect(await callers(profile, { space: "custom" })).toMatchObject({
    arena_take: { count: 40, bytes: 60, leakedBytes: 45, failedCount: 1 },
    main: { count: 1, bytes: 1 << 20, leakedBytes: 0 },
  });
  expect((await callers(profile)).work).toMatchObject({ count: 7, leakedBytes: 6000 });
  const phases = await top(profile, { by: "range" });
  expect(phases.map(({ range, count }) => [range, count])).toEqual(
    expect.arrayContaining([
      ["set-up", 1],
      ["solve", 2],
    ]),
  );
  expect(await warningCodes(profile)).toEqual(["paused"]);
});

test.each([
  ["gcc", "-std=c89"],
  ["gcc", "-DTIDEMARK_DISABLE"],
  ["g++", "-std=c++11"],
])("tidemark.h does nothing when not profiled, and %s %s has no complaint", (compiler, flag) => {
  const calls =
    'int n = 0; tidemark_phase("a"); tidemark_alloc(&n, n++); tidemark_free(&n); tidemark_pause(); tidemark_resume();';
  const source = join(scratch(), "plain.c");
  output(["sh", "-c", 'cat > "$0"', source], {
    input: `#include <tidemark.h>\nint main(void) { ${calls} return n - 1; }\n`,
  });
  expect(output([compile(source, [flag, "-Wall", "-Wextra", "-pedantic", "-Werror", "-ldl"], { compiler })])).toBe("");
});
