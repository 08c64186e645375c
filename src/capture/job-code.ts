import { basename } from "node:path";
import { IdSet } from "../profile/id-set.ts";
import { idOfPair, idOfText } from "../profile/ids.ts";
import type { RowSink } from "../profile/schema.ts";
import { ABSENT } from "../profile/sorted-index.ts";
import { warningRow } from "../profile/warning-rows.ts";
import type { Progress } from "../progress.ts";
import { type ModuleIdentity, type ModuleSymbols, Symbolizer } from "../symbols/module-symbols.ts";
import type { PointerChain, SourceFrame } from "../symbols/types.ts";
import { isUnnamed, offsetName } from "../unnamed-code.ts";
import type { CaptureFile, CaptureRecord } from "./capture-file.ts";
import { chainNameRow, holdersIn, keyOfChain } from "./pointer-chains.ts";

/** A place in native code, and the function whose machine code it is in. */
export interface NativePlace {
  id: number;
  path: string;
  function: string;
}

interface JobModule {
  id: number;
  identity: ModuleIdentity;
  isExecutable: boolean;
  /** A process that has Python frames loaded it. */
  inPython: boolean;
  /** Null until the symbols are read. */
  places: Map<number, NativePlace | null>;
  /** The chains of pointers that start in its variables, by `keyOfChain`. */
  chains: Map<string, PointerChain>;
}

/** CPython's loop, in whose place the Python frames go. */
export const INTERPRETER = "_PyEval_EvalFrameDefault";
/** The libraries whose functions tell tables/pools whose pool a stack passes through, and what it does there. */
const FRAMEWORKS = /^libtorch_cpu\.|xla|jax|pjrt|^memory\.cpython-/;

type ModuleFile = Omit<ModuleIdentity, "buildId">;

const fileKey = (module: ModuleFile): string =>
  [module.path, module.fileBytes, module.modifiedSeconds, module.modifiedNs].join("\0");

export const moduleIdOf = (module: ModuleFile): number => idOfText(fileKey(module));
/** The same for all copies of a binary. */
export const contentId = (moduleId: number, buildId: string | null): number => (buildId ? idOfText(buildId) : moduleId);
export const nativeFrameId = (content: number, address: number): number => idOfPair(content, address);

/** The modules and code addresses of many captures, so that each module's symbols are read once. */
export class JobCode {
  /** By file, then by build id: a file that no stack passed through has none. Another thread can be given a copy. */
  constructor(readonly files = new Map<string, Map<string, JobModule>>()) {}

  learn(capture: CaptureFile): void {
    const modules = new Map<number, JobModule>();
    for (const record of capture.all("Module")) {
      if (!record.isCollector) modules.set(record.ref, this.moduleOf(record));
    }
    if (capture.refs("PythonFrame").length > 0) for (const module of modules.values()) module.inPython = true;
    const owners = capture.column("NativeFrame", "module");
    const offsets = capture.column("NativeFrame", "offset");
    // Under Python most frames were only walked through, and are in no stack that was kept.
    const isUsed = new Uint8Array(owners.length);
    for (const at of capture.index("NativeFrame").placesOf(capture.column("Node", "frame"))) {
      if (at !== ABSENT) isUsed[at] = 1;
    }
    for (let at = 0; at < owners.length; at++) if (isUsed[at]) modules.get(owners[at]!)?.places.set(offsets[at]!, null);
    for (const { root, chain } of holdersIn(capture)) if (chain) addChain(modules.get(root.module), chain);
  }

  /** Takes in what another thread has learnt. */
  merge(files: JobCode["files"]): void {
    for (const [key, builds] of files) {
      const own = this.files.get(key) ?? this.files.set(key, new Map()).get(key)!;
      for (const [buildId, module] of builds) {
        const known = own.get(buildId);
        if (!known) own.set(buildId, module);
        else {
          known.inPython ||= module.inPython;
          for (const offset of module.places.keys()) known.places.set(offset, null);
          for (const chain of module.chains.values()) addChain(known, chain);
        }
      }
    }
  }

  /** Adds the rows of `modules`, `module_data`, `variables`, `chain_names`, and the native ones of `frames`. */
  async resolve(sink: RowSink, progress: Progress): Promise<void> {
    const modules = this.modulesToRead();
    const symbolizer = new Symbolizer();
    const described = new Set<number>();
    const addedFrames = new IdSet();
    let done = 0;
    progress("Reading symbols", done, modules.length);
    try {
      await Promise.all(
        modules.map(async (module) => {
          const offsets = [...module.places.keys()];
          const symbols = await symbolizer.read(module.identity, offsets);
          addFrames(module, offsets, symbols, addedFrames, sink);
          const chains = [...module.chains.values()];
          const names = await symbolizer.nameChains(module.identity, chains);
          for (const [index, chain] of chains.entries())
            sink.add("chain_names", chainNameRow(module.id, chain, names[index]!));
          if (!described.has(module.id)) addModule(module, symbols, sink);
          described.add(module.id);
          progress("Reading symbols", ++done, modules.length);
        }),
      );
    } finally {
      await symbolizer.close();
    }
  }

  /**
   * Fills the cache of symbols for a later `resolve`, with the addresses that `earlier` lacked. `meet` gets the names
   * of their functions.
   */
  async readAhead(earlier: JobCode, meet: (functions: string[]) => void): Promise<void> {
    const symbolizer = new Symbolizer();
    try {
      for (const { identity, places } of this.modulesToRead()) {
        const known = earlier.files.get(fileKey(identity))?.get(identity.buildId ?? "")?.places;
        const offsets = [...places.keys()].filter((offset) => !known?.has(offset));
        if (!known || offsets.length > 0) meet(await symbolizer.readAhead(identity, offsets));
      }
    } finally {
      await symbolizer.close();
    }
  }

  /** In place of `resolve`: takes each frame's outermost function from `names`, by its id. */
  name(names: Map<number, string>): void {
    for (const module of this.modules()) {
      const { path } = module.identity;
      const idOf = frameIdsOf(module);
      for (const address of module.places.keys()) {
        const id = idOf(address);
        module.places.set(address, { id, path, function: names.get(id) ?? offsetName(basename(path), address) });
      }
    }
  }

  /** Whether a binary has no names at all, although they would change more than the `frames` table can be told later. */
  lacksTellingNames(): boolean {
    const namesIn = ({ places }: JobModule): string[] => Array.from(places.values(), (place) => place?.function ?? "");
    const inPython = this.modules().filter((module) => module.inPython && module.places.size > 0);
    const nameless = inPython.filter((module) => namesIn(module).every(isUnnamed));
    if (nameless.some(({ identity }) => FRAMEWORKS.test(basename(identity.path)))) return true;
    const mayBeInterpreter = ({ isExecutable, identity }: JobModule) =>
      isExecutable || basename(identity.path).startsWith("libpython");
    return nameless.some(mayBeInterpreter) && !inPython.some((module) => namesIn(module).includes(INTERPRETER));
  }

  moduleId(record: CaptureRecord<"Module">): number {
    return this.moduleOf(record).id;
  }

  placesIn(record: CaptureRecord<"Module">): ReadonlyMap<number, NativePlace | null> {
    return this.moduleOf(record).places;
  }

  private modulesToRead(): JobModule[] {
    return [...this.files.values()].flatMap((builds) =>
      [...builds]
        .filter(([buildId, { places, chains }]) => buildId || builds.size === 1 || places.size + chains.size > 0)
        .map(([, one]) => one),
    );
  }

  private modules(): JobModule[] {
    return [...this.files.values()].flatMap((builds) => [...builds.values()]);
  }

  private moduleOf(record: CaptureRecord<"Module">): JobModule {
    const key = fileKey(record);
    const builds = this.files.get(key) ?? new Map<string, JobModule>();
    this.files.set(key, builds);
    const buildId = record.buildId.toString("hex");
    let module = builds.get(buildId);
    if (!module) {
      const { path, fileBytes, modifiedSeconds, modifiedNs } = record;
      const identity = { path, buildId: buildId || null, fileBytes, modifiedSeconds, modifiedNs };
      module = {
        id: moduleIdOf(identity),
        identity,
        isExecutable: record.isExecutable !== 0,
        inPython: false,
        places: new Map(),
        chains: new Map(),
      };
      builds.set(buildId, module);
    }
    return module;
  }
}

function addChain(module: JobModule | undefined, chain: PointerChain): void {
  const key = keyOfChain(chain);
  module?.chains.set(key, { ...chain, bytes: Math.max(chain.bytes, module.chains.get(key)?.bytes ?? 0) });
}

function frameIdsOf({ id, identity }: JobModule): (address: number) => number {
  const content = contentId(id, identity.buildId);
  return (address) => nativeFrameId(content, address);
}

/** Copies of one library have the same frames, which are added once. */
function addFrames(module: JobModule, offsets: number[], symbols: ModuleSymbols, added: IdSet, sink: RowSink): void {
  const idOf = frameIdsOf(module);
  offsets.forEach((address, index) => {
    const id = idOf(address);
    const frames = symbols.frames[index]!;
    module.places.set(address, { id, path: module.identity.path, function: frames.at(-1)!.function });
    if (added.add(id)) addFrameRows(id, module.id, address, frames, sink);
  });
  for (const warning of symbols.warnings) sink.add("warnings", warningRow(warning));
}

export function addFrameRows(
  id: number,
  moduleId: number,
  address: number,
  frames: SourceFrame[],
  sink: RowSink,
): void {
  frames.forEach(({ function: name, file, line, isWrapper = null }, inline_depth) => {
    sink.add("frames", {
      frame_id: id,
      inline_depth,
      kind: "native",
      module_id: moduleId,
      address,
      function: name,
      file,
      line,
      is_wrapper: isWrapper,
    });
  });
}

function addModule({ id, identity, isExecutable }: JobModule, symbols: ModuleSymbols, sink: RowSink): void {
  sink.add("modules", { module_id: id, path: identity.path, build_id: identity.buildId, is_executable: isExecutable });
  addDataRows(id, symbols, sink);
}

export function addDataRows(id: number, symbols: ModuleSymbols, sink: RowSink): void {
  for (const [kind, bytes] of Object.entries(symbols.dataBytes)) {
    if (bytes > 0) sink.add("module_data", { module_id: id, kind, bytes });
  }
  for (const variable of symbols.variables) sink.add("variables", { module_id: id, ...variable });
}
