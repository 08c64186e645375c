import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { Progress } from "../../progress.ts";
import type { Changes } from "../../shell.ts";
import type { Check } from "../check.ts";
import type { Settings } from "../settings.ts";
import type { CudaBuild } from "./build.ts";

/** The driver's files on Linux, under WSL and on Tegra. */
const DRIVER_SIGNS = ["/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg", "/dev/nvgpu"];
export const NO_DRIVER =
  "there was no NVIDIA driver where tidemark run started; start it on the GPU's machine, or use tidemark env";

/** Where the program will start: what `env` prints may be meant for another machine. */
export type Destination = "here" | "anywhere";

/** What a collector beside the core needs of the environment. */
export interface Setup {
  variables: Changes;
  /** Libraries to preload after the core. */
  preload: string[];
}

export const hasCudaDriver = (): boolean => DRIVER_SIGNS.some(existsSync);

/** Without a driver nothing is looked for or built, so that a run costs no more for `cuda` being a default. */
async function build(core: string, destination: Destination, progress: Progress, program?: string): Promise<CudaBuild> {
  if (destination === "here" && !process.env.TIDEMARK_CUPTI && !hasCudaDriver()) return { error: NO_DRIVER };
  const { buildCudaCollector } = await import("./build.ts");
  return buildCudaCollector(core, progress, program);
}

export function otherToolIn(variable: string): string | undefined {
  const path = process.env[variable];
  return path && !basename(path).startsWith("libtidemark") ? path : undefined;
}

/**
 * What has CUDA traced, and removes what an earlier `env` left. A failure becomes TIDEMARK_CUDA_ERROR, which is a
 * warning only if the program does use CUDA.
 */
export async function cudaSetup(
  core: string,
  { trace, cuda }: Settings,
  destination: Destination,
  progress: Progress,
  program?: string,
): Promise<Setup> {
  const names = [...Object.keys(cuda), "TIDEMARK_CUDA_LIBRARY", "TIDEMARK_CUDA_CUPTI", "TIDEMARK_CUDA_ERROR"];
  const injections = ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"].filter((name) => !otherToolIn(name));
  const variables: Changes = Object.fromEntries([...names, ...injections].map((name) => [name, undefined]));
  if (!trace.some((word) => word.startsWith("cuda"))) return { variables, preload: [] };

  const otherTool = otherToolIn("CUDA_INJECTION64_PATH");
  if (!otherTool) variables.CUDA_INJECTION64_PATH = core;
  const built = otherTool
    ? { error: `CUDA_INJECTION64_PATH already names another tool, ${otherTool}; unset it to trace CUDA` }
    : await build(core, destination, progress, program);
  if ("error" in built) return { variables: { ...variables, TIDEMARK_CUDA_ERROR: built.error }, preload: [] };

  if (injections.includes("NVTX_INJECTION64_PATH")) variables.NVTX_INJECTION64_PATH = core;
  return {
    variables: { ...variables, ...cuda, TIDEMARK_CUDA_LIBRARY: built.collector, TIDEMARK_CUDA_CUPTI: built.cupti },
    // A library's first call comes before CUDA starts.
    preload: trace.includes("cublas") || trace.includes("cudnn") ? [built.collector] : [],
  };
}

/** The lines of `doctor`. A machine without CUDA passes. */
export async function cudaChecks(core: string, progress: Progress): Promise<Check[]> {
  const built = await build(core, "here", progress);
  if ("collector" in built) return [{ name: "cuda", status: "ok", detail: `built, for ${built.cupti}` }];
  if (built.error === NO_DRIVER)
    return [{ name: "cuda", status: "ok", detail: "no NVIDIA driver here, so not needed" }];
  return [{ name: "cuda", status: "warning", detail: built.error }];
}
