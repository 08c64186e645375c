import type { Progress } from "../progress.ts";
import type { Check } from "./check.ts";
import type { Changes } from "./shell.ts";

/**
 * TIDEMARK_CUDA_LIBRARY, the path of the CUDA collector, or TIDEMARK_CUDA_ERROR, which becomes a warning only if the
 * program does use CUDA. It is on the path of every run, and must not fail one.
 */
export async function cudaVariables(_progress: Progress): Promise<Changes> {
  return { TIDEMARK_CUDA_ERROR: "this Tidemark has no CUDA collector" };
}

/** The lines of `doctor`. A machine without CUDA passes. */
export async function cudaChecks(_progress: Progress): Promise<Check[]> {
  return [];
}
