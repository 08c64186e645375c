/** The blocks and kernels that NVIDIA's libraries decide on, and the user's code does not. */

import { number, text, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";
import { loadUses } from "./uses.ts";

const LIBRARY_MODULE = /^lib(?:cublas|cudnn|cufft|cusolver|cusparse|curand|cutensor|nccl|nvshmem)/;
const LIBRARY_WORKSPACE = /^at::cuda::.*(?:Workspace|Handle)/;
/** Thrust and CUB are compiled into the program. Their loops run the user's code, which chooses the addresses. */
const ALGORITHM = /^(?:void )?(?:cub|thrust)::(?!.*(?:for_each|parallel_for|transform_kernel))/;

export function isInLibrary({ tree }: Selection, stackId: number): boolean {
  return tree.path(tree.nodeOf(stackId)).some((at) => {
    const { function: name, module } = tree.locations[at]!;
    return LIBRARY_WORKSPACE.test(name) || LIBRARY_MODULE.test(module?.split("/").at(-1) ?? "");
  });
}

/** Their names. */
export async function libraryKernels(selection: Selection): Promise<Set<string>> {
  await loadUses(selection);
  const kernels = await selection.database.select(typed`
    SELECT ${{ name: text(), stackId: number("min(work_stack_id)") }}
    FROM timed_uses JOIN gpu_kernel_names USING (kernel_id) GROUP BY name`);
  const theirs = kernels.filter(({ name, stackId }) => ALGORITHM.test(name) || isInLibrary(selection, stackId));
  return new Set(theirs.map(({ name }) => name));
}
