import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { sum } from "d3-array";
import { beforeAll, describe, expect, test } from "vitest";
import { causeOf } from "../../../src/analysis/findings/tensors/causes.ts";
import { summary, top } from "../../analysis/ask.ts";
import { compile, findPython, ROOT, record, scratch, tidemark } from "../../support/index.ts";
import { isRecorded } from "../cuda/fixtures.ts";
import { recorded } from "./recorded.ts";

const MiB = 1 << 20;
const GiB = 1024 * MiB;
const python = findPython("3.11") ?? findPython("3.12");

/** Each stack's count and bytes, under the user's function and the frame that names its purpose. */
async function purposes(profile: string, device: number): Promise<Record<string, [number, number]>> {
  const sums: Record<string, [number, number]> = {};
  for (const row of await top(profile, { space: "pool", by: "stack", device, limit: 0 })) {
    const purpose = row.stack.find(({ file }: { file: string }) => file === "<xla>")?.function;
    const name = [row.function, purpose].filter(Boolean).join(": ");
    const [count, bytes] = sums[name] ?? [0, 0];
    sums[name] = [count + row.count, bytes + row.bytes];
  }
  return sums;
}

describe.runIf(python && process.arch === "x64")("a stand-in for XLA", () => {
  let folder: string;
  let profile: string;
  let printed: { peak: number };

  beforeAll(() => {
    folder = join(scratch(), "site-packages/jaxlib");
    mkdirSync(folder, { recursive: true });
    const flags = ["-O0", "-g0", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden"];
    compile("tests/collectors/pools/mock/xla_cuda_plugin.cpp", flags, { output: join(folder, "xla_cuda_plugin.so") });
    compile("tests/collectors/pools/mock/jax_common.cpp", flags, { output: join(folder, "libjax_common.so") });
    compile("tests/collectors/pools/mock/jax_array.cpp", flags, { output: join(folder, "jax_array.so") });
    const command = [python!, join(ROOT, "tests/collectors/pools/programs/mock_jax.py"), folder];
    const run = record(command, { flags: ["--trace", "cuda-memory"] });
    [profile, printed] = [run.profile, JSON.parse(run.stdout)];
  });

  test("has its own peak, and pinned memory is no part of the pool", async () => {
    const { spaces, warnings } = await summary(profile);
    expect(spaces.pool).toMatchObject({ peakBytes: printed.peak, failedCount: 3 });
    expect(warnings).toEqual([]);
  });

  test("has each block on its line and under its function, whichever thread allocates", async () => {
    expect(await purposes(profile, 0)).toEqual({
      upload: [1, 1024],
      "tune: XLA's autotuning": [1, 3 * MiB],
      "step: output float32[1024,1024] of jit_step": [1, 4 * MiB],
      "step: outputs of jit_step": [2, MiB],
      "step: temporaries of jit_step": [1, 4 * MiB],
      // They have the size of a donated output, which only the first call's end shows.
      "update: output float32[512,1024] of jit_update": [1, 2 * MiB],
      "update: temporaries of jit_update": [2, 4 * MiB],
      "sharded: output float32[256,1024] of jit_sharded": [1, MiB],
      "sharded: temporaries of jit_sharded": [1, 5 * MiB],
      "refused: XLA's autotuning": [0, 0],
      "not_compiled: XLA's autotuning": [0, 0],
      "refused: temporaries of jit_large": [0, 0],
    });
    expect(await purposes(profile, 1)).toEqual({
      upload: [1, 2048],
      "sharded: output float32[256,1024] of jit_sharded": [1, MiB],
      "sharded: temporaries of jit_sharded": [1, 5 * MiB],
    });
  });

  test("has the refusals told that the compiler did not get over, with advice on what asked", async () => {
    const { findings } = await summary(profile);
    expect(findings).toMatchObject([
      { rule: "out-of-memory", function: "refused", advice: expect.stringContaining("jax.lax.scan") },
      { rule: "out-of-memory", function: "not_compiled", advice: expect.stringContaining("autotune_level") },
    ]);
    expect(findings.map(({ savingBytes }) => savingBytes)).toEqual([450 * MiB, 850 * MiB]);
    expect(findings[0]!.evidence).toMatch(
      /900 MiB.*temporaries of jit_large.*2 blocks as outputs of jit_step \(1.00 MiB\)/,
    );
  });

  test("has categories, holders and a saving for each piece of advice, in a forked worker too", async () => {
    const command = [python!, join(ROOT, "tests/collectors/pools/programs/mock_jax_training.py"), folder];
    const { profile } = record(command, { flags: ["--trace", "heap,cuda-memory"] });
    const { findings, pools } = await summary(profile);
    expect(pools[0]!.categories).toMatchObject({
      otherBytes: 32 * MiB,
      outputBytes: 80 * MiB,
      temporaryBytes: 80 * MiB,
    });
    expect(tidemark(["top", profile, "--by", "category"]).stdout).toMatch(/are parameters, .* is not known/);
    const [kept, donated] = findings.filter(({ rule }) => rule === "out-of-memory");
    expect(kept!.evidence).toMatch(/^The results of 5 earlier calls were still held, as output float32\[2048,2048\]/);
    expect(kept!.advice).toMatch(
      /^Keep only the latest .*\(saves about 64\.0 MiB\)\. Halve .*\(saves up to 40\.0 MiB\)\.$/,
    );
    expect(donated!.advice).toContain("donate_argnums (saves up to 32.0 MiB)");
    const held = await top(profile, { by: "holder", space: "pool", at: "refusal" });
    expect(held).toContainEqual(expect.objectContaining({ holder: "__main__.weights", bytes: 32 * MiB }));
  });

  test("gives each buffer to the variable that has its array, whatever else points to it", async () => {
    const command = [python!, join(ROOT, "tests/collectors/pools/programs/mock_jax_arrays.py"), folder];
    const { profile } = record(command, { flags: ["--trace", "heap,cuda-memory"] });
    for (const at of ["refusal", "end"]) {
      const held = await top(profile, { by: "holder", space: "pool", at });
      expect(Object.fromEntries(held.map(({ holder, bytes }) => [holder, bytes / MiB])), at).toEqual({
        "train(): kept[]": 40,
        "the runtime of JAX": 7,
        "train(): parameters[]": 6,
        "__main__.inputs": 3,
        "__main__.signature._parameters[][]._default": 2,
      });
    }
  });
});

test.runIf(isRecorded("pool_jax"))("real JAX's own figures are met", async () => {
  const { profile, printed } = await recorded("pool_jax");
  const { pools, spaces, findings, training } = await summary(profile);
  expect(pools).toMatchObject([{ owner: "jax", peakBytes: printed.peak, reservedBytes: printed.reserved }]);
  const sums = await purposes(profile, 0);
  expect(sums).toMatchObject({
    upload: [1, 16 * MiB],
    "keep: output float32[2048,2048] of jit_layers": [20, 20 * 16 * MiB],
    "keep: temporaries of jit_layers": [20, 20 * Math.ceil(printed.temporaries / 256) * 256],
  });
  expect(Object.keys(sums).filter((name) => !/^(?:upload|keep|refused)/.test(name))).toEqual([
    "build: XLA's autotuning",
  ]);
  expect(findings).toMatchObject([{ rule: "out-of-memory", function: "refused" }]);
  expect(findings[0]!.advice).toMatch(/XLA_PYTHON_CLIENT_MEM_FRACTION.* \(gains up to [\d.]+ GiB\)\.$/);
  expect(spaces.pool!.failedCount).toBe(1);
  expect(training).toBeNull();
  // The rest is the workspace of cuBLAS.
  expect(spaces.device!.leakedBytes).toBeLessThanOrEqual(spaces.device!.peakBytes - printed.reserved);
  const byRange = await top(profile, { space: "device", by: "range", limit: 0 });
  expect(sum(byRange, (row) => row.leakedBytes)).toBe(spaces.device!.leakedBytes);
});

test("a request that exceeds JAX's cache met its limit, where PyTorch would have given its cache back", () => {
  const refusal = {
    bytes: 70 * GiB,
    used: GiB,
    reserved: 60 * GiB,
    free: 19 * GiB,
    total: 80 * GiB,
    largestFree: null,
  };
  expect(["jax", "pytorch"].map((owner) => causeOf({ ...refusal, owner }))).toEqual(["limit", "fragmentation"]);
});

test.runIf(isRecorded("pool_unhooked"))("without its hooks, JAX has segments and a warning", async () => {
  const { pools, warnings } = await summary((await recorded("pool_unhooked")).profile);
  expect(pools).toMatchObject([{ owner: "jax", peakBytes: null }, { owner: "cupy" }]);
  expect(warnings.find(({ code }) => code === "pool-unseen")!.message).toMatch(/JAX.*ALLOCATOR=platform/);
});
