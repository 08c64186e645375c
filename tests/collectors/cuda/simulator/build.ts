import { join } from "node:path";
import type { Cupti } from "../../../../src/launch/cuda/toolkit.ts";
import { compile, ROOT } from "../../../support/index.ts";

/** What has a program find the simulator in `folder`. */
export function simulatorEnvironment(cupti: Cupti | undefined, folder: string) {
  // The folder above the headers, or for pip's packages of CUDA 12 the one above that.
  const headers = cupti?.includeFolders.at(-1) ?? "";
  return {
    TIDEMARK_CUPTI: join(headers, /cuda_runtime\/include$/.test(headers) ? "../.." : ".."),
    LD_LIBRARY_PATH: folder,
  };
}

/** Builds its libraries in `folder`, and returns the flags with which to compile a program against them. */
export function buildSimulator(cupti: Cupti, folder: string): string[] {
  const includes = [`${ROOT}/collectors`, `${ROOT}/collectors/cuda/shim`, ...cupti.includeFolders].map(
    (each) => `-I${each}`,
  );
  const library = join(folder, "libcupti.so.13");
  const shared = ["-shared", "-fPIC", ...includes];
  const idle = join(ROOT, "tests/collectors/cuda/simulator/idle.cpp");
  compile("tests/collectors/cuda/simulator/simulator.cpp", [...shared, idle, "-Wl,-soname,libcupti.so.13"], {
    output: library,
  });
  compile(idle, [...shared, "-fvisibility=hidden", "-Wl,--no-as-needed", library], {
    output: join(folder, "libcuda.so.1"),
  });
  return [...includes, library, "-ldl"];
}
