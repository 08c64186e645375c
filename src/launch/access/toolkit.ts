import { existsSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../errors.ts";
import { findProgram, isExecutable } from "../../find-program.ts";
import { roots } from "../cuda/toolkit.ts";

/** What the collector for kernel-access is built with. */
export interface AccessToolkit {
  /** libsanitizer-public.so, and the folder of its own headers: their structs differ between releases. */
  library: string;
  sanitizerHeaders: string;
  cudaHeaders: string;
  nvcc: string;
}

/** Where things lie in NVIDIA's installers, conda, Debian's packages, and pip's for CUDA 13 and 12. */
const SANITIZER_PARTS = ["", "cu13", "cuda_sanitizer_api", "lib/nvidia-cuda-toolkit"].flatMap((part) => [
  join(part, "compute-sanitizer"),
  part,
]);
const CUDA_PARTS = ["", "targets/x86_64-linux", "cu13", "cuda_runtime"];
const LIBRARY_FOLDERS = ["", "lib", "lib64", "lib/x86_64-linux-gnu"];

const firstIn = (folders: string[], file: string): string | undefined =>
  folders.map((folder) => join(folder, file)).find(existsSync);

function sanitizerIn(root: string): Pick<AccessToolkit, "library" | "sanitizerHeaders"> | undefined {
  const parts = SANITIZER_PARTS.map((part) => resolve(root, part));
  const header = firstIn(parts, "include/sanitizer.h");
  const folders = parts.flatMap((part) => LIBRARY_FOLDERS.map((folder) => join(part, folder)));
  const library = firstIn(folders, "libsanitizer-public.so");
  return header && library ? { library, sanitizerHeaders: dirname(header) } : undefined;
}

/** TIDEMARK_SANITIZER names the only place to look for the Sanitizer. */
export function findAccessToolkit(program?: string): AccessToolkit {
  const chosen = process.env.TIDEMARK_SANITIZER;
  const all = [chosen, ...roots(program)].filter((root): root is string => Boolean(root));
  const sanitizer = (chosen ? [chosen] : all).map(sanitizerIn).find(Boolean);
  if (sanitizer === undefined) {
    throw new UserError(
      chosen
        ? `TIDEMARK_SANITIZER names ${chosen}, which lacks sanitizer.h or libsanitizer-public.so; set it to a CUDA toolkit's folder`
        : "kernel-access needs CUDA's Sanitizer API, which was not found; install the CUDA toolkit or conda's cuda-sanitizer-api, or set TIDEMARK_SANITIZER to its folder",
    );
  }
  const parts = all.flatMap((root) => CUDA_PARTS.map((part) => resolve(root, part)));
  const nvcc = findProgram("nvcc") ?? parts.map((part) => join(part, "bin/nvcc")).find(isExecutable);
  const cuda = firstIn(parts, "include/cuda.h");
  if (nvcc === undefined || cuda === undefined) {
    const missing = nvcc === undefined ? "nvcc" : "cuda.h";
    throw new UserError(
      `kernel-access needs ${missing} to build its patch; install the CUDA toolkit or conda's cuda-nvcc, or set CUDA_HOME`,
    );
  }
  return { ...sanitizer, cudaHeaders: dirname(cuda), nvcc: realpathSync(nvcc) };
}
