import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { findAccessToolkit } from "../../src/launch/access/toolkit.ts";
import { hasCudaDriver } from "../../src/launch/cuda/cuda.ts";
import { parseSettings } from "../../src/launch/settings.ts";
import { record, scratch, tidemark } from "../support/index.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  [{ trace: "kernel-access", accessEvery: "0" }, /write a whole number from 1/],
  [{ trace: "kernel-access", accessEvery: "2.5" }, /write a whole number from 1/],
  [{ trace: "cuda", accessEvery: "2" }, /needs --trace kernel-access/],
  [{ trace: "kernel-access,cublas" }, /trace cublas in a run of its own/],
  [{ trace: "kernel-access", cudaSpan: "1s-" }, /--cuda-span applies to the CUDA timeline, which kernel-access lacks/],
])("bad options %# are refused", (options, message) => {
  expect(() => parseSettings(options)).toThrow(message);
});

test("it takes the place of the timeline, and shares the patterns for kernels", () => {
  const settings = parseSettings({
    trace: "heap,cuda,kernel-access",
    cudaIncludeKernel: ["solve*"],
    accessEvery: "10",
  });
  expect(settings).toMatchObject({
    trace: ["heap", "cuda-memory", "kernel-access"],
    accessEvery: 10,
    cuda: { TIDEMARK_CUDA_INCLUDE_KERNELS: "solve*" },
  });
});

function toolkit(files: string[]): string {
  const root = scratch();
  for (const file of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), "#!/bin/sh\n", { mode: 0o755 });
  }
  return root;
}

test.each([
  [
    "NVIDIA's installer",
    "compute-sanitizer/libsanitizer-public.so",
    "compute-sanitizer/include/sanitizer.h",
    "include/cuda.h",
  ],
  [
    "conda",
    "compute-sanitizer/libsanitizer-public.so",
    "compute-sanitizer/include/sanitizer.h",
    "targets/x86_64-linux/include/cuda.h",
  ],
  ["a wheel", "cu13/lib/libsanitizer-public.so", "cu13/include/sanitizer.h", "cu13/include/cuda.h"],
])("the Sanitizer is found as %s lays it out", (_, library, header, cuda) => {
  const root = toolkit([library, header, cuda, "bin/nvcc"]);
  vi.stubEnv("TIDEMARK_SANITIZER", root);
  vi.stubEnv("PATH", "/nonexistent");
  expect(findAccessToolkit()).toEqual({
    library: join(root, library),
    sanitizerHeaders: dirname(join(root, header)),
    cudaHeaders: dirname(join(root, cuda)),
    nvcc: join(root, "bin/nvcc"),
  });
});

test("without the Sanitizer, a run gets one line and does not start", () => {
  const { status, stdout, stderr } = record(["echo", "ran"], {
    flags: ["--trace", "kernel-access"],
    env: { TIDEMARK_SANITIZER: scratch() },
  });
  expect([status, stdout, stderr.trimEnd().split("\n")]).toEqual([
    2,
    "",
    [expect.stringMatching(/lacks sanitizer\.h/)],
  ]);
});

test.skipIf(hasCudaDriver())("without a driver, a program that needs none runs", () => {
  const { status, stdout, profile } = record(["echo", "ran"], { flags: ["--trace", "kernel-access"] });
  expect([status, stdout]).toEqual([0, "ran\n"]);
  expect(tidemark(["top", profile, "--by", "access"]).stdout).toMatch(
    /takes a CUDA program and\s+--trace\s+kernel-access/,
  );
});
