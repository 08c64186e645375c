import type { Scope, Selection } from "./selection.ts";

/** Works a thing out at most once for a selection, such as a temporary table that several questions read. */
export function perSelection<T, S extends Scope = Selection>(compute: (selection: S) => Promise<T>): typeof compute {
  const results = new WeakMap<S, Promise<T>>();
  return (selection) => {
    if (!results.has(selection)) results.set(selection, compute(selection));
    return results.get(selection)!;
  };
}
