import type { Database } from "../../profile/database.ts";
import type { Profile } from "../../profile/profile.ts";
import type { ByColumn, RowOf } from "../../profile/schema.ts";
import { flag } from "../../profile/typed-sql.ts";
import { hasCode } from "../../profile/warning-rows.ts";
import { type CallTree, type LocationIndex, NONE, type NodeIndex } from "../call-tree.ts";
import { derived } from "../derived.ts";
import { isUnnamed } from "../function-name.ts";
import { consoleScriptsAmong } from "./console-scripts.ts";
import { UNKNOWN_CODE } from "./known-code.ts";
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
  /** Its leaks and growth on the host are findings: it is the user's, or see `judgeInstalledCode`. */
  is_judged: "bool",
  /** Between that location and the allocation lies a library, or the set-up of a runtime. */
  through_library: "bool",
  in_setup: "bool",
  /** Or the language's own library, whose containers and smart pointers own what they allocate. */
  through_standard: "bool",
  suppression: "text?",
} as const;

/** nvcc gives each kernel a host function with its name and line, which only launches it. */
const LAUNCHERS =
  "SELECT location::DOUBLE FROM locations SEMI JOIN gpu_kernel_names ON name = function WHERE kind = 'native'";

type Options = Border & { suppressions?: string[] };

interface Question {
  profile: Profile;
  database: Database;
  options: Options;
}

/**
 * Fills the table `blame`, with a row for each of `stacks`: a query for a stack id and whether its space is a GPU's.
 * Returns whether any is blamed on the user's code.
 */
export async function assignBlame(question: Question, tree: CallTree, stacks: string): Promise<boolean> {
  const { profile, database, options } = question;
  const found = await derived(profile, ["blame", options], () => findBlame(question, tree, stacks));
  const table = await database.createTable("blame", BLAME_COLUMNS, "temporary");
  const { stackIds, onGpu, roles } = found;
  const columns: ByColumn<RowOf<typeof BLAME_COLUMNS>> = {
    stack_id: stackIds,
    on_gpu: onGpu,
    user_location: found.users,
    caller_location: found.callers,
    in_user_code: found.isUsers,
    is_judged: found.isUsers,
    through_library: roles.map((each) => each & Role.library),
    in_setup: roles.map((each, row) => each & (onGpu[row] === 1 ? Role.setup : Role.setup | Role.gpu)),
    through_standard: roles.map((each) => each & Role.standard),
    suppression: options.suppressions?.length
      ? Array.from(found.suppressions, (at) => options.suppressions![at] ?? null)
      : null,
  };
  table.addColumns(columns, stackIds.length);
  table.close();
  return found.isUsers.includes(1);
}

/**
 * Whoever attaches to a program that has none of their code asks why that program grows. Returns whether this is such a
 * case. A runtime with a heap of its own hides its pointers from a scan.
 */
export async function judgeInstalledCode(database: Database): Promise<boolean> {
  const isAsked = await database.value(
    flag(`coalesce(bool_or(${hasCode("attached")}) AND NOT bool_or(${hasCode("managed-heap")}), false)`),
    "FROM warnings SEMI JOIN selected_processes USING (process_id)",
  );
  if (isAsked) await database.run("UPDATE blame SET is_judged = true");
  return isAsked;
}

async function findBlame({ profile, database, options }: Question, tree: CallTree, stacks: string) {
  const owners = tree.locations.map(classifier(options));
  const [launchers = []] = profile.mayHave("gpu_kernel_names") ? await database.numbers(LAUNCHERS) : [];
  for (const at of launchers) owners[at] = { rank: Rank.runtime, roles: Role.gpu | Role.wrapper };
  const isConsoleScript = consoleScriptsAmong(tree.locations);
  for (const [at, location] of tree.locations.entries()) {
    if (owners[at]!.rank === Rank.userSource && isConsoleScript(location))
      owners[at] = { rank: Rank.pythonLibrary, roles: Role.library };
  }
  const { best, rolesInside } = findUserLocations(tree, owners);
  const suppressions = findSuppressions(tree, options.suppressions ?? []);
  const [stackIds, onGpu] = (await database.numbers(stacks)) as [Float64Array, Float64Array];
  const imports = findLateImports(tree, owners, best);
  return blameStacks(tree, owners, { best, rolesInside, suppressions, imports }, stackIds, onGpu);
}

type ByNode = Record<"best" | "rolesInside" | "suppressions" | "imports", ArrayLike<number>>;

function blameStacks(tree: CallTree, owners: Ownership[], byNode: ByNode, stackIds: Float64Array, onGpu: Float64Array) {
  const { best, rolesInside, suppressions, imports } = byNode;
  const found = {
    stackIds,
    onGpu: new Uint8Array(onGpu),
    users: new Int32Array(stackIds.length),
    callers: new Int32Array(stackIds.length),
    isUsers: new Uint8Array(stackIds.length),
    roles: new Uint8Array(stackIds.length),
    suppressions: new Int32Array(stackIds.length),
  };
  for (let row = 0; row < stackIds.length; row++) {
    const node = tree.nodeOf(stackIds[row]!);
    const blamed = best[node] ?? 0;
    const caller = (onGpu[row] === 1 ? findGpuCaller : findCaller)(tree, owners, node);
    const user = imports[node] || pastUnknownCode(tree, node, blamed);
    found.users[row] = owners[blamed]!.rank < Rank.runtime ? user : caller;
    found.callers[row] = caller;
    found.isUsers[row] = Number(isUsers(owners[user]!.rank));
    found.roles[row] = rolesInside[node] ?? 0;
    if (suppressions.length > 0) found.suppressions[row] = suppressions[node] ?? NONE;
  }
  return found;
}

/** For each node, the location to blame, and the roles of all that lies between it and the allocation. */
function findUserLocations(tree: CallTree, owners: Ownership[]): { best: Int32Array; rolesInside: Uint8Array } {
  const { locations, parents, frames, frameEnds, order } = tree;
  const ranks = new Uint8Array(owners.map(({ rank }) => rank));
  const roles = new Uint8Array(owners.map((owner) => owner.roles));
  const unnamed = new Uint8Array(locations.map((location) => Number(isUnnamed(location.function))));
  const isPython = new Uint8Array(locations.map(({ kind }) => Number(kind === "python")));
  const best = new Int32Array(parents.length);
  const rolesInside = new Uint8Array(parents.length);
  const inWrapper = new Uint8Array(parents.length);
  const underPythonFile = new Uint8Array(parents.length);
  for (let index = 0; index < order.length; index++) {
    const node = order[index]!;
    const parent = parents[node]!;
    const frame = frames[node]!;
    const isRoot = parent === NONE;
    // Nameless code is a wrapper's own helper if a wrapper called it, and the entry point if nothing did.
    const isHelper =
      unnamed[frame] === 1 &&
      (isRoot || (inWrapper[parent] === 1 && locations[frames[parent]!]!.moduleId === locations[frame]!.moduleId));
    const inString = (roles[frame]! & Role.inString) !== 0;
    underPythonFile[node] = (isRoot ? 0 : underPythonFile[parent]!) | (inString ? 0 : isPython[frame]!);
    inWrapper[node] = (isHelper && !isRoot) || roles[frame]! & Role.wrapper ? 1 : 0;
    const isPassedOver = isHelper || (inString && underPythonFile[node] === 1);

    let blamed = isRoot ? 0 : best[parent]!;
    let between = isRoot ? 0 : rolesInside[parent]!;
    let callerRoles = isRoot ? 0 : roles[frames[parent]!]!;
    for (let at = frameEnds[frame]! - 1; at >= frame; at--) {
      const servesContainer = (roles[at]! & Role.allocate) !== 0 && (callerRoles & Role.standard) !== 0;
      callerRoles = roles[at]!;
      const isCloser =
        ranks[at]! <= ranks[blamed]! && (!(isPassedOver || servesContainer) || ranks[at] === Rank.chosen);
      const startsWorker = (roles[at]! & Role.workerEntry) !== 0 && (roles[blamed]! & Role.inString) !== 0;
      if (isCloser || startsWorker) {
        blamed = at;
        between = 0;
      } else between |= roles[at]!;
    }
    best[node] = blamed;
    rolesInside[node] = between;
  }
  return { best, rolesInside };
}

/**
 * For each node, the line of a library's module that was imported while one of the user's Python functions ran, or 0.
 * Libraries import each other at first use, and whichever function came first would otherwise pay for it.
 */
function findLateImports(
  { locations, parents, frames, order }: CallTree,
  owners: Ownership[],
  best: Int32Array,
): Int32Array {
  const imports = new Int32Array(parents.length);
  if (!locations.some(({ kind }) => kind === "python")) return imports;
  for (let index = 0; index < order.length; index++) {
    const node = order[index]!;
    const parent = parents[node]!;
    const frame = frames[node]!;
    const blamed = best[node]!;
    if (parent === NONE || blamed !== best[parent] || blamed === frame) continue;
    const isImport = owners[frame]!.rank === Rank.pythonLibrary && locations[frame]!.function === "<module>";
    const isLate =
      isImport &&
      owners[blamed]!.rank === Rank.userSource &&
      locations[blamed]!.kind === "python" &&
      locations[blamed]!.function !== "<module>";
    imports[node] = imports[parent] || (isLate ? frame : 0);
  }
  return imports;
}

/** A JIT's code has no name to show, so the function that it called stands for it. */
function pastUnknownCode(tree: CallTree, node: NodeIndex, blamed: LocationIndex): LocationIndex {
  if (tree.locations[blamed]!.function !== UNKNOWN_CODE) return blamed;
  const path = tree.path(node);
  return path[path.indexOf(blamed) - 1] ?? blamed;
}

/** The innermost location that is not skipped. */
function findCaller(tree: CallTree, owners: Ownership[], start: NodeIndex): LocationIndex {
  for (let node = start; node !== NONE; node = tree.parents[node]!) {
    const frame = tree.frames[node]!;
    for (let at = frame; at < tree.frameEnds[frame]!; at++) if (owners[at]!.rank !== Rank.skipped) return at;
  }
  return tree.frames[start] ?? 0;
}

/** A GPU allocation is seen from inside the driver. Its caller lies past the CUDA runtime, part of which is nameless. */
function findGpuCaller(tree: CallTree, owners: Ownership[], node: NodeIndex): LocationIndex {
  const path = tree.path(node).filter((at) => owners[at]!.rank !== Rank.skipped);
  const inCuda = (at: LocationIndex): boolean => (owners[at]!.roles & Role.gpu) !== 0;
  const firstNamed = path.findIndex((at) => !inCuda(at) && !isUnnamed(tree.locations[at]!.function));
  const lastInCuda = path.slice(0, firstNamed < 0 ? undefined : firstNamed).findLastIndex(inCuda);
  return path[lastInCuda + 1] ?? findCaller(tree, owners, node);
}

/** For each node, the pattern that matches its innermost matching location. */
function findSuppressions(tree: CallTree, patterns: string[]): Int32Array {
  if (patterns.length === 0) return new Int32Array();
  const byLocation = tree.locations.map((location) => patterns.findIndex((pattern) => suppresses(pattern, location)));
  const byNode = new Int32Array(tree.parents.length);
  for (const node of tree.order) {
    const frame = tree.frames[node]!;
    const own = byLocation.slice(frame, tree.frameEnds[frame]).find((pattern) => pattern !== NONE);
    byNode[node] = own ?? byNode[tree.parents[node]!] ?? NONE;
  }
  return byNode;
}
