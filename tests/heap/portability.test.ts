import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { cppHeader } from "../../src/capture/cpp-header.ts";
import { heapCollector } from "../../src/launch/artefacts.ts";
import { compile as build } from "../../src/launch/compile.ts";
import { compile, needs, output, scratch, TIDEMARK } from "../support/index.ts";
import { expectLibgccsStacks } from "./oracle.ts";
import { callers, program, recorded, stacksOf } from "./support.ts";

const GCC_8 = "x86_64-conda-linux-gnu-g++";

for (const [name, CXX, installed] of [
  ["Clang", "clang++", needs("clang++", "clang")],
  ["GCC 8 against glibc 2.28", GCC_8, needs(GCC_8, "gxx_impl_linux-64=8 with sysroot_linux-64=2.28, from conda-forge")],
] as const) {
  test.runIf(installed)(`built with ${name}, the collector and the supervisor work`, { timeout: 300_000 }, async () => {
    const options = { env: { CXX, TIDEMARK_CACHE: scratch() }, flags: ["--trace", "heap"], timeout: 280_000 };
    const { profile, stdout } = recorded([program("model.c"), "1", "1", "50000"], options);
    const { peak: _, ...sites } = JSON.parse(stdout);
    expect(await callers(profile)).toMatchObject(sites);
    expect((await callers(recorded([program("children.c")], options).profile)).in_child.count).toBe(7);
    const threads = recorded([program("threads.cpp")], options).profile;
    expect(await stacksOf(threads, "while_unwinding")).toEqual([expect.arrayContaining(["thrower", "main"])]);
  });
}

describe.runIf(needs("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu") && needs("qemu-aarch64", "qemu-user"))(
  "on aarch64",
  () => {
    let folder: string;

    beforeAll(async () => {
      folder = scratch();
      const compiler = { path: "aarch64-linux-gnu-g++", leadingArguments: [], identity: "" };
      await build({ artefact: heapCollector(), compiler, header: cppHeader(), folder, advance() {} });
    }, 300_000);

    const crossCompile = (source: string, flags: string[] = [], path?: string) =>
      compile(`tests/heap/${source}`, ["-fno-builtin", ...flags], { compiler: "aarch64-linux-gnu-gcc", output: path });

    function emulate(command: string[], { allocator = "", env = {} } = {}) {
      const profile = join(scratch(), "test.tidemark");
      output([TIDEMARK, "env", "-o", profile, "--trace", "heap"]);
      const variables = { ...env, TIDEMARK_PROFILE: profile, LD_PRELOAD: `${folder}/libtidemark.so ${allocator}` };
      const settings = Object.entries(variables).flatMap((pair) => ["-E", pair.join("=")]);
      return { profile, stdout: output(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", ...settings, ...command]) };
    }

    test("the counters are exact", async () => {
      const { profile, stdout } = emulate([crossCompile("programs/model.c"), "1", "1", "20000"]);
      const { peak: _, ...sites } = JSON.parse(stdout);
      expect(await callers(profile)).toMatchObject(sites);
    });

    test("every stack is libgcc's, with signed return addresses", () => {
      const allocator = crossCompile(
        "programs/libgcc_oracle.c",
        ["-shared", "-fPIC", "-shared-libgcc"],
        join(scratch(), "liboracle.so"),
      );
      const env = { ORACLE_OUTPUT: join(scratch(), "counts"), ORACLE_LIMIT: "15000" };
      const path = crossCompile("programs/frames.c", ["-mbranch-protection=standard"]);
      expectLibgccsStacks(emulate([path], { allocator, env }).profile, env.ORACLE_OUTPUT);
    });

    test("a stack goes on through a signal's frame", async () => {
      const allocator = crossCompile("programs/bump_allocator.c", ["-shared", "-fPIC"], join(scratch(), "libbump.so"));
      const { profile } = emulate([crossCompile("programs/signals.c")], { allocator });
      expect(await stacksOf(profile, "on_alternate_stack")).toEqual([expect.arrayContaining(["raiser", "main"])]);
    });

    // The emulator does not wipe memory on fork, as kernels before 4.14 do not.
    test("threads fork", async () => {
      expect(await callers(emulate([crossCompile("cases/fork_threads.c")]).profile)).toMatchObject({
        parent_block: { count: 1, leakedBytes: 5000 },
        thread_churn: { count: 60000, leakedBytes: 0 },
        child_leak: { count: 200 },
      });
    });
  },
);
