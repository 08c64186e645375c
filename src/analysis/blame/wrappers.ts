import { type CallTree, type LocationIndex, NONE } from "../call-tree.ts";
import { plainName } from "../function-name.ts";
import { MEMORY_CLASS } from "./known-code.ts";
import { type Ownership, Role } from "./ownership.ts";

const LEAST_CALLERS = 8;

/**
 * A program's own allocation layer, such as `Memory::create` over `Memory::smalloc`: code that is named like one, and
 * that many other functions call. Neither is enough alone. The methods of a memory class count together.
 */
export function findOwnWrappers(tree: CallTree, owners: Ownership[]): LocationIndex[] {
  const { locations, parents, frames, frameEnds, order } = tree;
  const callersByName = new Map<string, Set<number>>();
  const callersOf = locations.map((location, at) => {
    if ((owners[at]!.roles & Role.namedLikeWrapper) === 0) return undefined;
    const plain = plainName(location.function);
    const name = MEMORY_CLASS.exec(plain)?.[0] ?? plain;
    return callersByName.get(name) ?? callersByName.set(name, new Set()).get(name);
  });
  if (callersByName.size === 0) return [];

  const nearestOther = new Int32Array(parents.length);
  for (const node of order) {
    const frame = frames[node]!;
    let caller = nearestOther[parents[node]!] ?? NONE;
    for (let at = frameEnds[frame]! - 1; at >= frame; at--) {
      if (callersOf[at]) callersOf[at]!.add(caller);
      else caller = locations[at]!.functionId;
    }
    nearestOther[node] = caller;
  }
  return callersOf.flatMap((callers, at) => (callers && callers.size >= LEAST_CALLERS ? [at] : []));
}
