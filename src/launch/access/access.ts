import { UserError } from "../../errors.ts";
import type { Progress } from "../../progress.ts";
import type { Check } from "../check.ts";
import { cudaSetup, type Destination, hasCudaDriver, NO_DRIVER, otherToolIn, type Setup } from "../cuda/cuda.ts";
import type { Settings } from "../settings.ts";
import { ACCESS_WORD } from "./options.ts";

const isWantedHere = (): boolean => Boolean(process.env.TIDEMARK_SANITIZER) || hasCudaDriver();

/** Like `cudaSetup`, whose collector this one replaces. It was asked for by name, so what it lacks is an error. */
export async function accessSetup(
  core: string,
  settings: Settings,
  destination: Destination,
  progress: Progress,
  program?: string,
): Promise<Setup> {
  const otherTool = otherToolIn("CUDA_INJECTION64_PATH");
  if (otherTool) throw new UserError(`CUDA_INJECTION64_PATH already names another tool, ${otherTool}; unset it`);
  const cleared = await cudaSetup(core, { ...settings, trace: [] }, destination, progress);
  const variables = { ...cleared.variables, CUDA_INJECTION64_PATH: core };
  if (destination === "here" && !isWantedHere()) {
    return { variables: { ...variables, TIDEMARK_CUDA_ERROR: NO_DRIVER }, preload: [] };
  }
  const { buildAccessCollector } = await import("./build.ts");
  const { collector, patch } = await buildAccessCollector(core, progress, program);
  const own = {
    TIDEMARK_CUDA_LIBRARY: collector,
    TIDEMARK_ACCESS_PATCH: patch,
    TIDEMARK_ACCESS_EVERY: settings.accessEvery?.toString(),
  };
  return { variables: { ...variables, ...settings.cuda, ...own }, preload: [] };
}

/** The line of `doctor`. A machine without CUDA has none. */
export async function accessChecks(core: string, progress: Progress): Promise<Check[]> {
  if (!isWantedHere()) return [];
  try {
    const { buildAccessCollector } = await import("./build.ts");
    const { library } = await buildAccessCollector(core, progress);
    return [{ name: ACCESS_WORD, status: "ok", detail: `built, for ${library}` }];
  } catch (error) {
    if (error instanceof UserError) return [{ name: ACCESS_WORD, status: "warning", detail: error.message }];
    throw error;
  }
}
