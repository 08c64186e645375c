// Records the programs that use programs/harness.py in a real PyTorch, whose CPU tensors stand in for a GPU's.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { memoize } from "../../../src/memoize.ts";
import { compile, ROOT, record, scratch } from "../../support/index.ts";

export const PYTHON = join(ROOT, ".cache/conda/pytorch/bin/python");
export const PROGRAMS = join(ROOT, "tests/collectors/pools/programs");

export interface Printed {
  name: string;
  pid: number;
  peak: number;
  returned: number[] | null;
  parameterBytes?: number;
  gradientBytes?: number;
  optimizerBytes?: number;
}

/** It is installed, as the real allocator is: with a library of the user's, stacks are recorded another way. */
const standIn = memoize((source: string) => {
  const folder = join(scratch(), "site-packages");
  mkdirSync(folder);
  return compile(source, ["-O0", "-g0", "-std=c++17", "-shared", "-fPIC"], { output: join(folder, "stand_in.so") });
});

export const standInVariables = () => ({
  CPU_AS_GPU: standIn(join(PROGRAMS, "cpu_as_gpu.cpp")),
  OMP_NUM_THREADS: "1",
  PYTHONPATH: PROGRAMS,
  PYTHONDONTWRITEBYTECODE: "1",
});

/** One profile, with a process for each name. */
export function recordEach(script: string, names: string[], flags: string[] = ["--trace", "cuda-memory"]) {
  const env = {
    ...standInVariables(),
    TORCHINDUCTOR_CACHE_DIR: scratch(),
    TORCHINDUCTOR_COMPILE_THREADS: "1",
    TORCHINDUCTOR_VEC_ISA_OK: "1",
  };
  const { profile, stdout, stderr } = record([PYTHON, script, ...names], { env, flags, timeout: 600_000 });
  const lines = (stdout.match(/.+/g) ?? []).map((line): Printed => JSON.parse(line));
  expect(
    lines.map(({ name }) => name),
    stderr,
  ).toEqual(names);
  return { profile, printed: new Map(lines.map((each) => [each.name, each])) };
}
