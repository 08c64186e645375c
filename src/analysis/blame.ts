import type { Database } from "../profile/database.ts";
import { type CallTree, type LocationIndex, NONE, type NodeIndex } from "./call-tree.ts";
import { isUnnamed } from "./function-name.ts";
import { type Border, classifier, isUsers, type Ownership, Rank, Role } from "./ownership.ts";
import { suppresses } from "./suppressions.ts";

export const BLAMES = ["user", "caller"] as const;
export type Blame = (typeof BLAMES)[number];

const BLAME_COLUMNS = {
  stack_id: "long",
  on_gpu: "bool",
  user_location: "int",
  caller_location: "int",
  /** The user location is in the user's own code, rather than the best of the rest. */
  in_user_code: "bool",
  /** Between that location and the allocation lies a library, or the set-up of a runtime. */
  through_library: "bool",
  in_setup: "bool",
  suppression: "text?",
} as const;

/** Fills the table `blame`, with a row for each of `stacks`: a query for a stack id and whether its space is a GPU's. */
export async function assignBlame(
  database: Database,
  tree: CallTree,
  stacks: string,
  options: Border & { suppressions?: string[] },
): Promise<void> {
  const owners = tree.locations.map(classifier(options));
  const { best, rolesInside } = findUserLocations(tree, owners);
  const patterns = options.suppressions ?? [];
  const suppressions = findSuppressions(tree, patterns);
  const [stackIds, onGpu] = await database.numbers(stacks);
  const table = await database.createTable("blame", BLAME_COLUMNS, "temporary");
  for (const [row, stackId] of stackIds!.entries()) {
    const node = tree.nodeOf(stackId);
    const gpu = onGpu![row] === 1;
    const caller = findCaller(tree, owners, node, gpu);
    const user = best[node] ?? 0;
    const roles = rolesInside[node] ?? 0;
    table.add({
      stack_id: stackId,
      on_gpu: gpu,
      user_location: owners[user]!.rank < Rank.runtime ? user : caller,
      caller_location: caller,
      in_user_code: isUsers(owners[user]!.rank),
      through_library: (roles & Role.library) !== 0,
      in_setup: (roles & (gpu ? Role.setup : Role.setup | Role.gpu)) !== 0,
      suppression: patterns[suppressions[node] ?? NONE] ?? null,
    });
  }
  table.close();
}

/** For each node, the location to blame, and the roles of all that lies between it and the allocation. */
function findUserLocations(tree: CallTree, owners: Ownership[]): { best: Int32Array; rolesInside: Uint8Array } {
  const { locations, parents, frames } = tree;
  const best = new Int32Array(parents.length);
  const rolesInside = new Uint8Array(parents.length);
  const inWrapper = new Uint8Array(parents.length);
  const underPythonFile = new Uint8Array(parents.length);
  const unnamed = locations.map((location) => isUnnamed(location.function));
  for (const node of tree.order) {
    const parent = parents[node]!;
    const frame = frames[node]!;
    let blamed = parent === NONE ? 0 : best[parent]!;
    let roles = parent === NONE ? 0 : rolesInside[parent]!;
    // Nameless code is a wrapper's own helper if a wrapper called it, and the entry point if nothing did.
    const isHelper =
      unnamed[frame] &&
      (parent === NONE || (inWrapper[parent] === 1 && locations[frames[parent]!]!.module === locations[frame]!.module));
    const inString = (owners[frame]!.roles & Role.inString) !== 0;
    underPythonFile[node] = underPythonFile[parent] || Number(locations[frame]!.kind === "python" && !inString);
    const isPassedOver = isHelper || (inString && underPythonFile[node] === 1);
    for (let at = tree.frameEnd(frame) - 1; at >= frame; at--) {
      const owner = owners[at]!;
      if (owner.rank <= owners[blamed]!.rank && (!isPassedOver || owner.rank === Rank.chosen)) {
        blamed = at;
        roles = 0;
      } else roles |= owner.roles;
    }
    best[node] = blamed;
    rolesInside[node] = roles;
    inWrapper[node] = Number((isHelper && parent !== NONE) || (owners[frame]!.roles & Role.wrapper) !== 0);
  }
  return { best, rolesInside };
}

/** The innermost location that is not skipped. A GPU allocation is seen from inside the driver, which is skipped too. */
function findCaller(tree: CallTree, owners: Ownership[], start: NodeIndex, gpu: boolean): LocationIndex {
  for (let node = start; node !== NONE; node = tree.parents[node]!) {
    const frame = tree.frames[node]!;
    for (let at = frame, end = tree.frameEnd(frame); at < end; at++) {
      const { rank, roles } = owners[at]!;
      if (rank !== Rank.skipped && !(gpu && roles & Role.gpuDriver)) return at;
    }
  }
  return tree.frames[start] ?? 0;
}

/** For each node, the pattern that matches its innermost matching location. */
function findSuppressions(tree: CallTree, patterns: string[]): Int32Array {
  if (patterns.length === 0) return new Int32Array();
  const byLocation = tree.locations.map((location) => patterns.findIndex((pattern) => suppresses(pattern, location)));
  const byNode = new Int32Array(tree.parents.length);
  for (const node of tree.order) {
    const frame = tree.frames[node]!;
    const own = byLocation.slice(frame, tree.frameEnd(frame)).find((pattern) => pattern !== NONE);
    byNode[node] = own ?? byNode[tree.parents[node]!] ?? NONE;
  }
  return byNode;
}
