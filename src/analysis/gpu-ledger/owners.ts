import { basename } from "node:path/posix";
import { type Border, isUsersModule } from "../blame/ownership.ts";

const LIBRARIES: [RegExp, string][] = [
  [/^libcublas/, "cuBLAS"],
  [/^libcudnn/, "cuDNN"],
  [/^libnccl/, "NCCL"],
  [/^libcufft/, "cuFFT"],
  [/^libcusparse/, "cuSPARSE"],
  [/^libcusolver/, "cuSOLVER"],
  [/^libcurand/, "cuRAND"],
  [/^libcutensor/, "cuTENSOR"],
  [/^libnvshmem/, "NVSHMEM"],
  [/^libnvinfer/, "TensorRT"],
  [/^xla_cuda|^libxla/, "XLA"],
  [/^lib(?:c10|torch)/, "PyTorch"],
];
export const FRAMEWORK_NAMES: Record<string, string> = { pytorch: "PyTorch", cupy: "CuPy", jax: "JAX" };

/** Whose a block is, given the framework whose pool reserved it, or else the module that called CUDA. */
export function ownerName(pool: string | null, module: string | null, border: Border): string {
  if (pool !== null) return `${FRAMEWORK_NAMES[pool] ?? pool}'s pool`;
  if (module === null) return "unknown code";
  const file = basename(module);
  const library = LIBRARIES.find(([pattern]) => pattern.test(file));
  return library?.[1] ?? (isUsersModule(module, border) ? "your code" : file);
}
