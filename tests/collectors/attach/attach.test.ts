import { cpSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../../launch/running.ts";
import { compile, compileText, findPython, needs, ROOT, scratch, tidemarkJson } from "../../support/index.ts";
import { bare, callers, summary, top, warningCodes } from "../heap/support.ts";
import { attached, canAttach, program, startAttach, started, supervisorOf } from "./support.ts";

const MiB = 1 << 20;
const LIBRARIES = "/usr/lib/x86_64-linux-gnu";
const WORK = {
  lose: { count: 100, leakedBytes: 300_000 },
  hold: { count: 1000, leakedBytes: 4_000_000 },
  free_by_saved_pointer: { count: 10, leakedBytes: 0 },
  churn: { count: 1000, leakedBytes: 0 },
};

/** It once had 200 MB. Each letter loses 20 MB, and makes short-lived blocks that are a finding in one's own code. */
const DAEMON = `
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(void) {
  free(memset(malloc(200000000), 1, 200000000));
  for (char c = write(1, "ready\\n", 6); read(0, &c, 1) == 1; c = write(1, "done\\n", 5)) {
    for (int i = 0; i < 2000; i++) memset(malloc(10000), 1, 10000);
    for (int i = 0; i < 200000; i++) free(malloc(40));
  }
}`;

describe.runIf(canAttach)("a native program", () => {
  let steps: string;
  beforeAll(() => {
    steps = program("steps.c");
  });

  test.each([[[]], [["threaded"]]])("%j has exact figures at each attach, and is left as it was", async (words) => {
    const { pid, ask } = await started([steps, ...words]);
    await ask("w");
    const first = await attached(pid, ["--scan"]);
    expect([await ask("?"), await ask("w"), await ask("e"), await ask("m")]).toEqual([
      "hooked",
      "done",
      "done",
      "done",
    ]);
    await first.detach();
    expect(first.seen.stdout).toMatch(/detached after[\s\S]*from before the\s+attach[\s\S]*leak +lose/);
    expect(await callers(first.profile)).toMatchObject({
      ...WORK,
      lose: { ...WORK.lose, lostCount: expect.toSatisfy((count) => count >= 95) },
      change_earlier_blocks: { count: 5, leakedBytes: 1_000_000, lostCount: 0 },
    });
    expect(await callers(first.profile, { space: "mmap" })).toMatchObject({ map_pages: { leakedBytes: MiB } });
    expect(await warningCodes(first.profile)).toEqual(["attached"]);
    const { parts } = tidemarkJson(["report", first.profile]).resident;
    // 10 MB from the start and 4.3 MB from the first step, in which some of the later blocks found room.
    expect(parts.earlierBytes).toBeGreaterThan(12e6);
    expect(parts.earlierBytes).toBeLessThan(16e6);
    expect(parts.blockBytes).toBeGreaterThan(3.5e6);

    // It calls munmap through a pointer that it saved while attached.
    expect([await ask("?"), await ask("u")]).toEqual(["plain", "done"]);
    expect(readFileSync(`/proc/${pid}/maps`, "utf8")).not.toContain(".capture");
    expect(readFileSync(`/proc/${pid}/status`, "utf8")).toMatch(/SigCgt:\s0+\d00000000\n/);
    const second = await attached(pid);
    await ask("w");
    await ask("u");
    expect(tidemarkJson(["scan", second.profile]).holders[0]).toMatchObject({ holder: "recent[]", bytes: 4_000_000 });
    await second.detach();
    expect(await callers(second.profile)).toMatchObject(WORK);
    expect(await callers(second.profile, { space: "mmap" })).toMatchObject({ map_pages: { count: 1, leakedBytes: 0 } });
  });

  test.for([
    ["jemalloc as a library", `${LIBRARIES}/libjemalloc.so`, "libjemalloc-dev", []],
    ["tcmalloc as a library", `${LIBRARIES}/libtcmalloc_minimal.so`, "libgoogle-perftools-dev", []],
    ["jemalloc linked in", `${LIBRARIES}/libjemalloc_pic.a`, "libjemalloc-dev", ["-lm"]],
    [
      "jemalloc linked in and stripped",
      `${LIBRARIES}/libjemalloc_pic.a`,
      "libjemalloc-dev",
      ["-lm", "-rdynamic", "-s"],
    ],
  ] as const)("with %s, twice", async ([, library, name, flags], { skip }) => {
    skip(!needs(library, name));
    const { pid, ask } = await started([program("steps.c", [library, ...flags]), "threaded"]);
    for (const _ of [1, 2]) {
      const { profile, detach } = await attached(pid);
      await ask("w");
      await detach();
      expect([await ask("c"), await ask("?")]).toEqual(["done", "plain"]);
      const { spaces, warnings } = await summary(profile);
      expect(spaces.heap).toMatchObject({ leakedCount: 1100, leakedBytes: 4_300_000 });
      expect(warnings.map(({ code }) => code).filter((code) => !/^debug|unresolved/.test(code))).toEqual(["attached"]);
    }
  });

  test("that is installed has its leak named, and a peak from before the attach is not the recording's", async () => {
    const path = join(scratch(), "site-packages", "daemon");
    mkdirSync(dirname(path));
    cpSync(compileText("daemon.c", DAEMON, ["-fno-builtin"]), path);
    const { pid, ask } = await started([path]);
    const { profile, detach } = await attached(pid);
    await ask("w");
    await detach();
    const { findings, resident } = tidemarkJson(["report", profile]);
    expect(findings).toMatchObject([{ rule: "leak", function: "main" }]);
    expect(findings[0].savingBytes / 20e6).toBeCloseTo(1, 1);
    expect(resident.peakBytes).toBeGreaterThan(20e6);
    expect(resident.peakBytes).toBeLessThan(30e6);
    expect(resident.highWaterBytes).toBeLessThan(30e6);
  });

  test("whose executable was deleted has its names and its linked allocator, also after its end", async ({ skip }) => {
    const jemalloc = `${LIBRARIES}/libjemalloc_pic.a`;
    skip(!needs(jemalloc, "libjemalloc-dev"));
    const path = join(scratch(), "deleted");
    cpSync(program("steps.c", [jemalloc, "-lm"]), path);
    const { pid, ask, child } = await started([path]);
    rmSync(path);
    const { profile, ended } = await attached(pid, []);
    await ask("w");
    child.kill("SIGKILL");
    expect(await ended).toBe(0);
    expect(await callers(profile)).toMatchObject({ lose: WORK.lose, hold: WORK.hold });
  });

  test("a library without a build id does not get the names of the file that replaced it", async () => {
    const source = (name: string) => `#include <stdlib.h>
      void* kept;
      __attribute__((noipa)) void ${name}(void) { kept = malloc(77); }
      void in_plugin(void) { ${name}(); }`;
    const build = (name: string) => compileText(`${name}.c`, source(name), ["-shared", "-fPIC", "-Wl,--build-id=none"]);
    const PLUGIN = join(scratch(), "plugin.so");
    cpSync(build("loaded"), PLUGIN);
    const { pid, ask } = await started([steps], { env: { PLUGIN, LD_PRELOAD: PLUGIN } });
    rmSync(PLUGIN);
    cpSync(build("innocent"), PLUGIN);
    const { profile, detach } = await attached(pid);
    await ask("l");
    await detach();
    const rows = await top(profile, { by: "function", blame: "caller" });
    expect(rows.find(({ bytes }) => bytes === 77)?.function).toMatch(/^plugin\.so\+0x/);
  });

  test("a library that is loaded later is hooked, and a forked child is not", async () => {
    const source = `#include <stdlib.h>
      #include <sys/mman.h>
      void* kept[2];
      void in_plugin(void) { kept[0] = mmap(0, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kept[1] = malloc(77); }`;
    const env = { PLUGIN: compileText("plugin.c", source, ["-shared", "-fPIC"]) };
    const { pid, ask } = await started([steps], { env });
    const { profile, detach } = await attached(pid);
    expect([await ask("l"), await ask("f")]).toEqual(["done", "plain"]);
    await detach();
    expect(await ask("l")).toBe("done");
    expect(await callers(profile, { space: "mmap" })).toMatchObject({ in_plugin: { bytes: 8192 } });
    expect((await callers(profile)).in_plugin.bytes).toBe(77);
    expect((await summary(profile)).processes).toMatchObject([{ pid, ending: "detached" }]);
  });

  test.each([
    ["exit", { ending: "exit", exit: 3 }],
    ["exec", { ending: "exec" }],
    ["SIGTERM", { ending: "signal", signal: 15 }],
    ["SIGKILL", { ending: "unknown" }],
  ] as const)("the recording ends with its %s", async (how, ending) => {
    const { pid, ask, child } = await started([steps, "threaded"]);
    const { profile, ended } = await attached(pid);
    await ask("w");
    if (how === "exit") child.stdin.end();
    else if (how === "exec") child.stdin.write("x");
    else child.kill(how);
    expect(await ended).toBe(0);
    if (how === "exec") expect(await ask("cat\n")).toBe("cat");
    expect((await summary(profile)).processes).toMatchObject([ending]);
    expect(await callers(profile)).toMatchObject(WORK);
  });

  test.each(["the command", "its supervisor"])("it is detached when %s is killed", async (victim) => {
    const { pid, ask } = await started([steps, "threaded"]);
    const attach = await attached(pid);
    await ask("w");
    process.kill(victim === "the command" ? -attach.pid : supervisorOf(attach.pid)!, "SIGKILL");
    await attach.ended;
    await eventually(async () => (await summary(attach.profile)).processes[0]!.ending).toBe("detached");
    expect((await callers(attach.profile)).hold).toMatchObject(WORK.hold);
    await eventually(async () => (await ask("c")) && ask("?")).toBe("plain");
    expect(await startAttach(pid, ["--raw", "--duration", "1ms"]).ended).toBe(0);
  });
});

const PYTHONS = ["3.9", "3.12", "3.14"].flatMap((version) => findPython(version) ?? []);
const SERVICE = join(ROOT, "tests/collectors/attach/programs/service.py");

describe.runIf(canAttach && PYTHONS.length > 0)("a Python program", () => {
  test.each(PYTHONS)("has its lines, its small objects and its holders under %s", async (python) => {
    const { pid, ask } = await started([python, SERVICE]);
    for (const _ of [1, 2]) {
      const { profile, detach } = await attached(pid);
      await ask("w");
      await detach();
      expect(await ask("?")).toBe("pymalloc");
      const [pages] = await top(profile);
      expect([pages.function, pages.line, Math.floor(pages.leakedBytes / 100_000)]).toEqual(["cache_page", 13, 50]);
      const [names] = await top(profile, { space: "custom" });
      expect(names.line).toBe(17);
      expect(names.leakedBytes / 9e6).toBeCloseTo(1, 0);
      expect((await top(profile, { by: "holder" }))[0].holder).toMatch(/pages\[\]/);
    }
  });

  test.each(["before", "after"])("has the tensors of a PyTorch that was imported %s the attach", async (when) => {
    const packages = join(scratch(), "site-packages");
    cpSync(join(ROOT, "tests/collectors/pools/mock/torch"), join(packages, "torch"), { recursive: true });
    const library = (name: string, ...flags: string[]) =>
      compile(`tests/collectors/pools/mock/${name}.cpp`, ["-O0", "-shared", "-fPIC", ...flags], {
        output: join(packages, `torch/lib${name}.so`),
      });
    library("c10_cuda", library("c10"));
    const env = { PYTHONPATH: packages, ...(when === "before" && { TENSORS: "1" }) };
    const { pid, ask } = await started([PYTHONS.at(-1)!, SERVICE], { env });
    for (const _ of [1, 2]) {
      const { profile, detach } = await attached(pid, ["--raw", "--no-scan"]);
      for (const letter of "ttt") await ask(letter);
      await detach();
      const rows = await top(profile, { space: "pool" });
      expect(rows.map((row) => [bare(row.function), row.bytes, row.leakedBytes])).toEqual([
        ["make_tensors", 9 * MiB, when === "before" ? 3 * MiB : 0],
      ]);
    }
  });
});
