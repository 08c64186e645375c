import { beforeAll, expect, test } from "vitest";
import { summary, top } from "../../analysis/ask.ts";
import { compileText, record } from "../../support/index.ts";
import { attached, canAttach, started } from "../attach/support.ts";
import { program } from "./support.ts";

let pools: string;
beforeAll(() => {
  pools = program("pools.c", ["-O0"]);
});

const holders = async (profile: string): Promise<string[]> =>
  (await top(profile, { by: "holder" })).filter(({ share }) => share > 0.05).map(({ holder }) => holder);
const poolWarnings = async (profile: string): Promise<string[]> =>
  (await summary(profile)).warnings.filter(({ code }) => code === "own-pool").map(({ message }) => message);

test("a pool's chunks are held by the table that uses them, not by its free list, and a warning names the pool", async () => {
  const { profile } = record([pools, "pool"]);
  expect(new Set((await holders(profile)).map((holder) => holder.split("-")[0]))).toEqual(new Set(["table"]));
  expect(await poolWarnings(profile)).toEqual([expect.stringContaining("cuts the blocks of refill into")]);
});

test("blocks that are used whole are no pool", async () => {
  expect(await poolWarnings(record([pools, "whole"]).profile)).toEqual([]);
});

/** Arrays from two callers, and numbers that are addresses inside them. */
const ARRAYS = `#include <stdint.h>
  #include <stdlib.h>
  char* arrays[200];
  uintptr_t numbers[NUMBERS];
  __attribute__((noipa)) char* make(void) { return calloc(1, 100000); }
  int main(void) {
    for (int i = 0; i < 200; i += 2) {
      arrays[i] = make();
      arrays[i + 1] = make();
    }
    for (int i = 0; i < NUMBERS; i++) numbers[i] = (uintptr_t)arrays[rand() % 200] + rand() % 100000;
    for (int i = 0; i < 9; i++) malloc(8); /* A scan that has reached every block reads no further. */
  }`;

test.each([
  ["numbers that look like addresses in a low heap", ["-no-pie", "-DNUMBERS=100000"]],
  ["a few stale pointers", ["-fPIE", "-pie", "-DNUMBERS=3000"]],
])("arrays are no pool for %s", async (_, flags) => {
  expect(await poolWarnings(record([compileText("arrays.c", ARRAYS, ["-O0", ...flags])]).profile)).toEqual([]);
});

test.runIf(canAttach)("nor does the free list hold them if the table is from before an attach", async () => {
  const running = await started([pools, "attach"]);
  const { profile, detach } = await attached(running.pid);
  expect(await running.ask("f")).toBe("full");
  await detach();
  expect(await holders(profile)).toEqual(["memory from before the attach"]);
});

test("what a heap held until it was unmapped at the end is no leak, but it is if the program went on", async () => {
  const atEnd = await summary(record([pools, "teardown"]).profile);
  expect([atEnd.findings, atEnd.unjudged]).toMatchObject([[], [{ reason: "teardown" }]]);
  const early = await summary(record([pools, "dropped-early"]).profile);
  expect([early.findings, early.unjudged]).toMatchObject([[{ rule: "leak", function: "add_page" }], []]);
});

const INLINED = `#include <stdlib.h>
  #define INLINE static inline __attribute__((always_inline))
  __attribute__((noipa)) void use(void* block) {}
  INLINE void* checked(void* block) { if (!block) exit(1); return block; }
  INLINE void* create(void) { return checked(malloc(1 << 20)); }
  INLINE void refine(void* field) { use(checked(malloc(1UL << 60))); use(field); }
  INLINE void solve(void) {
    void* field = create();
    refine(field);
  }
  int main(void) { solve(); }`;

test("locals are not those of an inlined function that only borrows them", async () => {
  const { profile } = record([compileText("inlined.c", INLINED, ["-fno-builtin"])]);
  expect((await summary(profile)).findings[0]!.evidence).toContain("kept by the locals of solve.");
  // There the debug data cannot say which inlined function called exit.
  expect(await holders(profile)).toEqual(["the locals of main"]);
});
