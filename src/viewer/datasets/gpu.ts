import { recorded } from "../../analysis/gpu/scope.ts";
import type { Selection } from "../../analysis/selection.ts";
import { loadViews } from "./views.ts";

/** Each of these is null where there is no timeline. */
export async function loadTransfers(selection: Selection) {
  if (!(await recorded(selection)).timeline) return null;
  return loadViews(selection, [
    "direction",
    "transfer-size",
    "transfer",
    "transfer-range",
    "copy-pattern",
    "migration",
  ]);
}

export async function loadWork(selection: Selection) {
  if (!(await recorded(selection)).timeline) return null;
  return loadViews(selection, ["kernel", "stream", "call", "library-call", "graph"]);
}
