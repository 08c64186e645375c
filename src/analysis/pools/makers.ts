/** What made a pool's blocks. Under a library such as transformers, one line of the user's is blamed for nearly all. */

import { MAKES_BLAS_WORKSPACE, XLA_SOURCE } from "../../profile/frameworks.ts";
import { number, type Result, text } from "../../profile/typed-sql.ts";
import { lineNote } from "../place.ts";
import type { Selection } from "../selection.ts";
import { isModelsLine } from "./model-frames.ts";

/** A workspace or an autograd node, which have no line, or else the innermost Python line outside the framework. */
export interface Maker {
  name: string;
  file: string | null;
  line: number | null;
  /** The innermost module's name in the model, with `*` for the numbers of repeated layers. */
  modulePath: string | null;
  moduleClass: string | null;
}

/** The columns that `makerOf` reads, from `sites` and `pool_sites`. */
export const MADE = {
  stackId: number(),
  node: text("autograd_node").orNull,
  modulePath: text().orNull,
  moduleClass: text().orNull,
  compiledFrom: text().orNull,
};
export type Made = Result<typeof MADE>;

export const BLAS_WORKSPACE = "cuBLAS's workspace";
/** These say only that the backward pass ran Python code. */
const PYTHON_NODE = /^(?:PyNode|CompiledFunctionBackward)$/;

export function makerOf(
  { tree }: Selection,
  { stackId, node, modulePath, moduleClass, compiledFrom }: Made,
): Maker | undefined {
  const stack = tree.path(tree.nodeOf(stackId)).map((at) => tree.locations[at]!);
  const unplaced = { file: null, line: null, modulePath: null, moduleClass: null };
  if (stack.some((frame) => MAKES_BLAS_WORKSPACE.test(frame.function))) return { name: BLAS_WORKSPACE, ...unplaced };
  const purpose = stack.find(({ file }) => file === XLA_SOURCE);
  if (purpose) return { name: purpose.function, ...unplaced };
  // Checkpointing runs a module again under whichever node first needs its results.
  if (node !== null && !PYTHON_NODE.test(node) && modulePath === null) return { name: node, ...unplaced };
  const place = stack.find(isModelsLine);
  if (!place) return undefined;
  const { function: name, file, line } = place;
  return { name: compiledFrom === null ? name : `compiled ${compiledFrom}`, file, line, modulePath, moduleClass };
}

/** "forward (model.py:24)", or with a module "layers.*.mlp (model.py:24)". */
export function makerName({ name, file, line, modulePath, moduleClass }: Maker): string {
  // A member of a list has no name of its own.
  const module = modulePath?.replace(
    /^(?:(.*)\.)?\*$/,
    (_, list?: string) => `${moduleClass}${list ? ` in ${list}` : ""}`,
  );
  return (module ?? name) + lineNote(file, line);
}
