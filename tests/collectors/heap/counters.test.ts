import { beforeAll, describe, expect, test } from "vitest";
import { compile, compileText, execute, needs, record } from "../../support/index.ts";
import { expectConsistent } from "./consistency.ts";
import { callers, program, recorded, sql, summary, top, warningCodes } from "./support.ts";

const total = (rows: Record<string, number>[], metric: string) => rows.reduce((sum, row) => sum + row[metric]!, 0);

describe("against a program's own books", () => {
  let model: string;
  beforeAll(() => {
    model = program("model.c");
  });

  const seeds = Array.from({ length: 3 * Number(process.env.FUZZ_ROUNDS ?? 1) }, (_, index) => index + 1);

  test.each(seeds)("one thread is exact, with seed %i", async (seed) => {
    const { profile, stdout } = recorded([model, `${seed}`, "1", "200000"]);
    const { peak, ...sites } = JSON.parse(stdout);
    expect(await callers(profile)).toMatchObject(sites);
    expect((await summary(profile)).spaces.heap).toMatchObject({ peakBytes: peak, peakErrorBytes: 0 });
    await expectConsistent((text) => sql(profile, text));
  });

  test("threads that free each other's blocks are exact, and the peak is within its bound", async () => {
    const env = { SMALL_BLOCKS: "1", MALLOC_ARENA_MAX: "1", GLIBC_TUNABLES: "glibc.malloc.tcache_count=0" };
    const { profile, stdout } = recorded([model, "4", "4", "100000"], { env });
    const { peak, ...sites } = JSON.parse(stdout);
    const rows = await callers(profile);
    for (const [name, { atPeakBytes: _share, ownPeakBytes: _own, ...exact }] of Object.entries<object>(
      sites,
    ) as never) {
      expect(rows[name]).toMatchObject(exact);
    }
    const { peakBytes, peakErrorBytes } = (await summary(profile)).spaces.heap!;
    expect(peakErrorBytes).toBeLessThanOrEqual(4 * 32768);
    // The books themselves lag by a block of each thread.
    expect(Math.abs(peakBytes - peak)).toBeLessThanOrEqual(peakErrorBytes + 4 * 10000);
    expect(total(await top(profile, { by: "thread" }), "atPeakBytes")).toBe(peakBytes);
    await expectConsistent((text) => sql(profile, text));
  });
});

describe.runIf(needs("valgrind"))("against memcheck", () => {
  async function expectSameCounts(path: string) {
    const flags = ["--run-libc-freeres=no", "--run-cxx-freeres=no"];
    const text = execute(["valgrind", ...flags, path]).stderr.replaceAll(",", "");
    const [count, freedCount] = /total heap usage: (\d+) allocs (\d+) frees/.exec(text)!.slice(1).map(Number);
    const rows = await top(recorded([path]).profile);
    expect(count).toBeGreaterThan(1000);
    expect([total(rows, "count"), total(rows, "freedCount")]).toEqual([count, freedCount]);
  }

  test("OpenMP", () => expectSameCounts(program("openmp.c", ["-fopenmp"])));
  test.runIf(needs("gfortran"))("Fortran", () =>
    expectSameCounts(compile("tests/collectors/heap/programs/arrays.f90")),
  );
});

test("lifetimes and the history follow the clock", async () => {
  const { profile, stdout } = recorded([program("timed.c")]);
  const rows = await callers(profile);
  const bounds = stdout.trim().split("\n");
  for (const [index, name] of ["first", "second", "third"].entries()) {
    const [least, most] = bounds[index]!.split(" ").map(Number);
    expect(rows[name].meanLifetimeNs).toBeGreaterThan(least! * 0.999);
    expect(rows[name].meanLifetimeNs).toBeLessThan(most! * 1.001);
  }
  const live = await sql(
    profile,
    `WITH middle AS (SELECT (first_ns + last_ns) / 2 AS ns FROM sites WHERE bytes = 2000)
     SELECT (SELECT sum(bytes - freed_bytes) FROM site_history WHERE time_ns <= ns) AS history,
       (SELECT arg_max(live_bytes, time_ns) FROM levels WHERE time_ns <= ns) AS level FROM middle`,
  );
  expect(live).toEqual([{ history: 2000, level: 2000 }]);
});

test("sampling estimates small blocks without bias, and counts large ones exactly", async () => {
  const { profile } = recorded([program("sampled.c")], { flags: ["--sample", "4096"] });
  const rows = await callers(profile);
  // Each has 2,000 samples or more, so a tenth is over five standard deviations.
  const truth = { small_churn: 64e6, small_leak: 50e6, middling: 100e6, brief_thread: 8e6 };
  for (const [name, bytes] of Object.entries(truth))
    expect(Math.abs(rows[name].bytes / bytes - 1), name).toBeLessThan(0.1);
  expect(rows.small_churn.leakedBytes).toBe(0);
  expect(rows.small_leak.leakedBytes).toBe(rows.small_leak.bytes);
  expect(rows.large).toMatchObject({ count: 3, bytes: 3 << 20 });
  expect((await summary(profile)).spaces.heap!.estimated).toBe(true);
});

test("mappings count from when they are accessible until they are unmapped or replaced", async () => {
  const { profile } = recorded([program("mappings.c")]);
  const rows = await callers(profile, { space: "mmap" });
  expect(Object.keys(rows).sort()).toEqual(["commit", "many", "odd_size", "of_zeros", "refused", "replace"]);
  expect(rows).toMatchObject({
    commit: { count: 2, bytes: 12 * 4096, leakedBytes: 10 * 4096 },
    replace: { count: 1, leakedBytes: 2 * 4096 },
    odd_size: { count: 2, bytes: 10000, leakedBytes: 5000 - 4096 },
    many: { count: 20000, freedCount: 19000, leakedBytes: 1000 * 4096 },
    of_zeros: { count: 1, leakedBytes: 3 * 4096 },
    refused: { count: 0, failedCount: 1 },
  });
});

test("mremap and munmap count, though another thread maps the old addresses at once", async () => {
  const { profile } = recorded([program("remaps.c")]);
  expect(await callers(profile, { space: "mmap" })).toMatchObject({
    first: { count: 12000, leakedBytes: 0 },
    regrown: { count: 12000, reallocCount: 12000, bytes: 12000 * 2 ** 20, leakedBytes: 0 },
  });
  expect(await sql(profile, "SELECT sum(count) AS calls FROM thread_calls WHERE function = 'munmap'")).toEqual([
    { calls: 12000 },
  ]);
});

test("C11 threads have thread-local variables too", async () => {
  const source = `#include <threads.h>
    #include <unistd.h>
    thread_local char scratch[1 << 20];
    int idle(void* unused) { return pause(); }
    int main(void) { thrd_t thread; for (int i = 0; i < 5; i++) thrd_create(&thread, idle, 0); }`;
  const [largest] = await top(recorded([compileText("c11.c", source)]).profile, { by: "variable" });
  expect(largest).toMatchObject({ name: "scratch", copies: 6, bytes: 6 << 20 });
});

test("a thread that outlives main has the name that it last gave itself", async () => {
  const source = `#include <pthread.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    #include <unistd.h>
    void* volatile kept;
    void* work(void* unused) { void* block = malloc(9); prctl(PR_SET_NAME, "fifteen-letters"); kept = block; pause(); }
    int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); while (!kept) usleep(100); }`;
  const { profile } = recorded([compileText("named.c", source, ["-fno-builtin"])]);
  expect(await sql(profile, "SELECT name FROM threads ORDER BY thread")).toEqual([
    { name: "named" },
    { name: "fifteen-letters" },
  ]);
});

test("the deepest stack is that of an allocation, or exact with --trace stack", async () => {
  const path = program("stack_use.c", ["-finstrument-functions"]);
  const [sampled] = await top(recorded([path]).profile, { by: "stack-use" });
  expect(sampled.function).toBe("allocates");
  expect(sampled.bytes - 50000).toSatisfy((extra: number) => extra >= 0 && extra < 100);

  const { profile } = recorded([path], { flags: ["--trace", "heap,stack"] });
  const [exact] = await top(profile, { by: "stack-use" });
  const [thread] = await sql(profile, "SELECT stack_bytes, stack_exact FROM threads");
  const frameBytes = Math.round(thread.stack_bytes / 20000);
  expect([exact.function, thread.stack_exact]).toEqual(["recurses", true]);
  expect(frameBytes).toSatisfy((bytes: number) => bytes > 100 && bytes < 200 && bytes % 16 === 0);
  expect(Math.abs(thread.stack_bytes - frameBytes * 20000)).toBeLessThan(500);
  expect(exact.bytes / thread.stack_bytes).toBeGreaterThan(0.98);
});

describe("when the capture cannot grow", () => {
  let manyStacks: string;
  beforeAll(() => {
    manyStacks = program("many_stacks.c");
  });

  test("a file size limit stops the recording, and not the program", async () => {
    const { profile, stdout } = recorded(["sh", "-c", 'ulimit -f 1024; exec "$0" 15', manyStacks]);
    expect(stdout).toBe("done\n");
    expect(await warningCodes(profile)).toEqual(["recording-stopped"]);
    expect((await callers(profile)).branch.count).toSatisfy((count: number) => count > 100 && count < 2 ** 15);
  });

  test("a lack of descriptors loses nothing", async () => {
    const { profile, stdout } = recorded(["sh", "-c", 'ulimit -n 64; exec "$0" 12 full', manyStacks]);
    expect(stdout).toBe("done\n");
    expect(await warningCodes(profile)).toEqual([]);
    expect((await callers(profile)).branch.count).toBe(2 ** 12);
  });

  test("a limit on address space stops the recording, and not the program", async () => {
    const { profile, status, stdout } = record(["sh", "-c", 'ulimit -v 20000; exec "$0" 18', manyStacks]);
    expect([status, stdout]).toEqual([0, "done\n"]);
    expect(await warningCodes(profile)).toEqual(["recording-stopped"]);
  });
});
