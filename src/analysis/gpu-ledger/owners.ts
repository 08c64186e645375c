import { basename } from "node:path/posix";
import { frameworkName } from "../../profile/frameworks.ts";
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

/** Whose a block is, given the framework whose pool reserved it, or else the module that called CUDA. */
export function ownerName(pool: string | null, module: string | null, border: Border): string {
  if (pool !== null) return `${frameworkName(pool)}'s pool`;
  if (module === null) return "unknown code";
  const file = basename(module);
  const library = LIBRARIES.find(([pattern]) => pattern.test(file));
  return library?.[1] ?? (isUsersModule(module, border) ? "your code" : file);
}
