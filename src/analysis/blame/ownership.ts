import { basename, normalize } from "node:path/posix";
import { INSTALLED_MODULE, INSTALLED_SOURCE } from "../../installed-code.ts";
import { memoize } from "../../memoize.ts";
import { SMALL_BLOCK } from "../../profile/spaces.ts";
import type { Location } from "../call-tree.ts";
import { isUnnamed, plainName } from "../function-name.ts";
import { globMatcher } from "../glob.ts";
import * as known from "./known-code.ts";

/** Whose code a location is. A stack is blamed on its innermost location of the lowest rank. */
export const Rank = {
  /** Matched by --user-code. */
  chosen: 0,
  userSource: 1,
  /** The user's own binary, where it has no line information. */
  userBinary: 2,
  pythonLibrary: 3,
  library: 4,
  runtime: 5,
  /** Matched by --skip-frames. */
  skipped: 6,
} as const;

/** What a location does with the blocks allocated beneath it. */
export const Role = {
  /** It may keep them for itself. */
  library: 1,
  /** It sets up a runtime, which keeps them for good. */
  setup: 2,
  /** The CUDA runtime or driver. */
  gpu: 4,
  /** It hands them to its caller. */
  wrapper: 8,
  /** Code in a string: the program of `python -c` or of a subinterpreter, or beneath other Python code what `exec` runs. */
  inString: 16,
  /** Named like the method through which containers allocate. */
  allocate: 32,
  /** The language's own library. */
  standard: 64,
  /** The code in a string that called it is a library's, which starts a worker process that way. */
  workerEntry: 128,
} as const;

export interface Ownership {
  rank: number;
  roles: number;
}

/** Globs on a frame's file, module or function. */
export interface Border {
  userCode?: string[];
  skipFrames?: string[];
}

type Code = Pick<Location, "kind" | "function" | "file" | "module"> & Partial<Pick<Location, "isWrapper">>;

export function isUsers(rank: number): boolean {
  return rank <= Rank.userBinary;
}

const describeFunction = memoize(functionFacts);

/** Does the slowest part of classifying a function's locations ahead. */
export function prepareToClassify(name: string): void {
  describeFunction(name);
}

export function classifier(border: Border): (location: Code) => Ownership {
  const chosen = locationMatcher(border.userCode ?? []);
  const skipped = locationMatcher(border.skipFrames ?? []);
  const describeModule = memoize(moduleFacts);
  const describeFile = memoize(fileFacts);
  return (location) => {
    const module = describeModule(location.module ?? "");
    const file = location.file === null ? undefined : describeFile(location.file);
    const name = describeFunction(location.function);
    const isWrapper = location.kind === "native" && (location.isWrapper ?? name.likeWrapper);
    const natural =
      location.kind === "native"
        ? nativeOwnership(module, file, name, isWrapper)
        : interpretedOwnership(location, file, name);
    if (skipped(location)) return { rank: Rank.skipped, roles: natural.roles & ~Role.library };
    const by = chosen(location);
    if (by === "function") return { rank: Rank.chosen, roles: natural.roles };
    // Choosing a binary or a folder does not choose the wrappers and the standard library that are compiled into it.
    const isCompiledIn = by === "module" && !module.language && (natural.roles & Role.standard) !== 0;
    if (!by || name.wrapper || name.glue || isWrapper || isCompiledIn) return natural;
    return { rank: Rank.chosen, roles: natural.roles | (location.kind === "native" ? name.ownRoles : 0) };
  };
}

export function isUsersModule(path: string, border: Border): boolean {
  if (globMatcher(border.skipFrames ?? [])(path)) return false;
  const { installed, runtime, gpu } = moduleFacts(path);
  return !(installed || runtime || gpu) || globMatcher(border.userCode ?? [])(path);
}

function moduleFacts(path: string) {
  const name = basename(path);
  return {
    installed: path === "" || INSTALLED_MODULE.test(path),
    runtime: known.RUNTIME_MODULE.test(name),
    language: known.LANGUAGE_MODULE.test(name),
    setup: known.SETUP_MODULE.test(name),
    gpu: known.GPU_MODULE.test(name),
  };
}

function fileFacts(path: string) {
  const normal = normalize(path);
  return { installed: INSTALLED_SOURCE.test(normal), standard: known.STANDARD_HEADER.test(normal) };
}

function functionFacts(fullName: string) {
  const name = isUnnamed(fullName) ? "" : plainName(fullName).replace(/(?:@.*|\.[a-z]+\.\d+.*|\.cold)$/, "");
  return {
    wrapper: known.ALLOCATOR_WRAPPER.test(name),
    likeWrapper: known.MALLOC_NAME.test(name) || (known.ALLOCATE_NAME.test(name) && known.TAKES_SIZE.test(fullName)),
    ownRoles: known.ALLOCATE_METHOD.test(name) ? Role.allocate : 0,
    glue: known.GLUE_FUNCTION.test(name),
    openMp: known.OPENMP_ALLOCATOR.test(name),
    // Only a whole symbol, with its namespaces and parameters, shows that a function is not the standard library's.
    isOutsideStd: () =>
      name === "main" || (/^(?!operator|std::)[a-zA-Z]/.test(name) && /\w>*\(.*\)(?: const)?$/.test(fullName)),
    libraryWrapper: known.LIBRARY_WRAPPER.test(name),
    standard: known.STANDARD_FUNCTION.test(name),
    gpu: known.GPU_RUNTIME_FUNCTION.test(name),
    setup: known.SETUP_FUNCTION.test(name),
  };
}

type ModuleFacts = ReturnType<typeof moduleFacts>;
type FileFacts = ReturnType<typeof fileFacts> | undefined;
type FunctionFacts = ReturnType<typeof functionFacts>;

function nativeOwnership(module: ModuleFacts, file: FileFacts, name: FunctionFacts, isWrapper: boolean): Ownership {
  const runtime = (roles: number): Ownership => ({ rank: Rank.runtime, roles });
  if (module.gpu) return runtime(Role.gpu);
  if (name.wrapper || name.openMp) return runtime(Role.wrapper);
  if (name.glue) return runtime(0);
  const inOwnBinary = !module.installed && !module.runtime;
  const users = (rank: number): Ownership => (isWrapper ? runtime(Role.wrapper) : { rank, roles: name.ownRoles });
  // Without a record of what was inlined, a function of the user's has the lines of the headers that it uses.
  const hasBorrowedLine = inOwnBinary && file?.standard && !name.standard && !name.gpu && name.isOutsideStd();
  if (inOwnBinary && file && (!file.installed || hasBorrowedLine)) return users(Rank.userSource);
  if (name.gpu) return runtime(Role.gpu | Role.wrapper);
  if (name.standard && name.setup) return runtime(Role.library | Role.setup);
  if (module.language || name.standard || file?.standard) return runtime(Role.standard);
  if (inOwnBinary && !file) return users(Rank.userBinary);
  const roles = module.setup || name.setup ? Role.library | Role.setup : Role.library;
  if (module.runtime) return runtime(roles);
  return name.libraryWrapper ? runtime(roles | Role.wrapper) : { rank: Rank.library, roles };
}

function interpretedOwnership(location: Code, file: FileFacts, name: FunctionFacts): Ownership {
  // A stack is cut short only where all that is left out is a library's.
  if (location.kind === "cut")
    return { rank: Rank.skipped, roles: location.function === SMALL_BLOCK ? Role.library : 0 };
  // The body of a library's module runs once, when it is imported.
  const roles = name.setup || location.function === "<module>" ? Role.library | Role.setup : Role.library;
  if (location.file === "<string>" || location.file === "<script>")
    return { rank: Rank.userBinary, roles: Role.inString };
  if (known.WORKER_ENTRY.test(`${location.file}:${location.function}`))
    return { rank: Rank.pythonLibrary, roles: roles | Role.workerEntry };
  if (known.OWN_PACKAGE.test(location.file ?? "")) return { rank: Rank.pythonLibrary, roles };
  if (known.GENERATED_SOURCE.test(location.file ?? "")) return { rank: Rank.runtime, roles };
  return !file || file.installed ? { rank: Rank.pythonLibrary, roles } : { rank: Rank.userSource, roles: 0 };
}

/** Tells which part of a location matches. */
function locationMatcher(globs: string[]): (location: Code) => "function" | "file" | "module" | undefined {
  if (globs.length === 0) return () => undefined;
  const matches = memoize(globMatcher(globs));
  return ({ function: name, file, module }) => {
    // Nameless code is named after its binary.
    if (matches(name) || matches(plainName(name)))
      return isUnnamed(name) && matches(module ?? "") ? "module" : "function";
    if (matches(normalize(file ?? ""))) return "file";
    return matches(module ?? "") ? "module" : undefined;
  };
}
