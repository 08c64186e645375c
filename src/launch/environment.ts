import { basename } from "node:path";
import type { Progress } from "../progress.ts";
import { cudaVariables } from "./cuda.ts";
import type { Settings } from "./settings.ts";
import type { Changes } from "./shell.ts";

async function cudaChanges(library: string, trace: string[], progress: Progress): Promise<Changes> {
  const injected = process.env.CUDA_INJECTION64_PATH;
  const isUsers = Boolean(injected) && basename(injected!) !== basename(library);
  if (!trace.some((word) => word.startsWith("cuda")))
    return isUsers || !injected ? {} : { CUDA_INJECTION64_PATH: undefined };
  if (isUsers) {
    return {
      TIDEMARK_CUDA_ERROR: `CUDA_INJECTION64_PATH already names another tool, ${injected}; unset it to trace CUDA`,
    };
  }
  return { CUDA_INJECTION64_PATH: library, ...(await cudaVariables(progress)) };
}

/**
 * The variables that have `library` record whatever starts next, all but TIDEMARK_PROFILE.
 * Those left by an earlier `env` or an outer `run` are replaced or removed.
 */
export async function collectorVariables(library: string, settings: Settings, progress: Progress): Promise<Changes> {
  const preloaded = (process.env.LD_PRELOAD ?? "").split(/[ :]/);
  return {
    LD_PRELOAD: [library, ...preloaded.filter((path) => path !== "" && basename(path) !== basename(library))].join(":"),
    TIDEMARK_TRACE: settings.trace.join(","),
    TIDEMARK_SAMPLE: settings.sampleBytes?.toString(),
    TIDEMARK_ONLY: settings.only.join("\n") || undefined,
    TIDEMARK_SKIP: settings.skip.join("\n") || undefined,
    TIDEMARK_RANKS: settings.ranks,
    TIDEMARK_CUDA_LIBRARY: undefined,
    TIDEMARK_CUDA_ERROR: undefined,
    ...(await cudaChanges(library, settings.trace, progress)),
  };
}
