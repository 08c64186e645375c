import { copyFileSync } from "node:fs";
import { expect, test } from "vitest";
import { store } from "../profile/stored.ts";
import { compileText, record, tidemarkJson } from "../support/index.ts";

const LIBRARY = "#include <stdlib.h>\nvoid* take(size_t bytes) { return calloc(bytes, 1); }";
const PROGRAM = `#include <dlfcn.h>
#include <stddef.h>
static void* use(const char* path, size_t bytes) {
  return ((void* (*)(size_t))dlsym(dlopen(path, RTLD_NOW), "take"))(bytes);
}
void* first(const char* path) { return use(path, 1000000); }
void* second(const char* path) { return use(path, 2000000); }
int main(int count, char** words) { return !first(words[1]) || !second(words[2]); }`;

// Python's wheels each bring their own copy of libgomp or libcudart.
test("two copies of one library leave every stack whole", () => {
  const library = compileText("library.c", LIBRARY, ["-O0", "-shared", "-fPIC", "-Wl,--build-id"]);
  copyFileSync(library, `${library}-copy`);
  const { profile } = record([compileText("program.c", PROGRAM, ["-O0", "-ldl"]), library, `${library}-copy`]);
  const rows = tidemarkJson(["top", profile, "--by", "stack", "--sort", "bytes", "--limit", "2"]);
  expect(rows.map(({ bytes, stack }) => [bytes, ...stack.slice(0, 4).map((frame) => frame.function)])).toEqual([
    [2_000_000, "take", "use", "second", "main"],
    [1_000_000, "take", "use", "first", "main"],
  ]);
  const repeats = `SELECT frame_id FROM '${profile}/frames/*.parquet' GROUP BY frame_id, inline_depth HAVING count(*) > 1`;
  expect(tidemarkJson(["query", profile, repeats])).toEqual([]);
});

test("a frame that was stored twice is read once", async () => {
  const profile = await store({ frames: [{ frame_id: 7 }, { frame_id: 7 }] });
  expect(tidemarkJson(["query", profile, "SELECT frame_id FROM frames"])).toEqual([{ frame_id: 7 }]);
});
