/** What a finished profile holds of each binary, which is enough to look it up again. */
import { statSync } from "node:fs";
import type { Database } from "../../../profile/database.ts";
import type { Row } from "../../../profile/schema.ts";
import type { ModuleIdentity, ModuleSymbols, SourceFrame, Variable } from "../../../symbols/types.ts";
import { contentId, moduleIdOf, nativeFrameId } from "../../job-code.ts";

export interface StoredModule {
  id: number;
  path: string;
  /** Undefined if no file here could be shown to be the one that ran. */
  identity: ModuleIdentity | undefined;
  variables: Variable[];
  hasData: boolean;
}

export interface StoredPlace {
  id: number;
  moduleId: number;
  address: number;
  /** Innermost first. */
  frames: SourceFrame[];
}

/** The copies of one binary, which share their frames. */
export interface StoredBinary {
  modules: StoredModule[];
  places: StoredPlace[];
  warnings: ModuleSymbols["warnings"];
}

/** The codes that src/symbols gives. Its messages begin with the module's path. */
const SYMBOL_WARNING = "^(binary-|debug-|names-mangled)";

export async function storedBinaries(database: Database): Promise<StoredBinary[]> {
  const modules = await database.rows<Row<"modules"> & { hasData: boolean }>(
    `SELECT *, module_id IN (SELECT module_id FROM module_data) AS "hasData" FROM modules ORDER BY path, module_id`,
  );
  const warnings = await database.rows<Omit<Row<"warnings">, "process_id">>(
    `SELECT DISTINCT code, message FROM warnings WHERE process_id IS NULL AND regexp_matches(code, '${SYMBOL_WARNING}')`,
  );
  const binaries = new Map<number, StoredBinary>();
  const byModule = new Map<number, { module: StoredModule; content: number }>();
  for (const { module_id: id, path, build_id, hasData } of modules) {
    const content = contentId(id, build_id);
    if (!binaries.has(content)) binaries.set(content, { modules: [], places: [], warnings: [] });
    const module = { id, path, identity: identityOf(id, path, build_id), variables: [], hasData };
    binaries.get(content)!.modules.push(module);
    byModule.set(id, { module, content });
  }
  for (const { module_id, ...variable } of await database.rows<Variable & { module_id: number }>("FROM variables")) {
    byModule.get(module_id)?.module.variables.push(variable);
  }
  const frames = await database.rows<Row<"frames"> & { module_id: number; address: number }>(
    "FROM frames WHERE module_id IS NOT NULL AND address IS NOT NULL ORDER BY frame_id, inline_depth",
  );
  for (const { frame_id: id, module_id: moduleId, address, function: name, file, line } of frames) {
    const content = byModule.get(moduleId)?.content;
    // Two builds with one path, size and time have one row of `modules`. A frame's id tells which build it is of.
    if (content === undefined || nativeFrameId(content, address) !== id) continue;
    const { places } = binaries.get(content)!;
    if (places.at(-1)?.id !== id) places.push({ id, moduleId, address, frames: [] });
    places.at(-1)!.frames.push({ function: name, file, line });
  }
  for (const binary of binaries.values()) {
    if (binary.places.length === 0) continue;
    binary.warnings = warnings.filter(({ message }) =>
      binary.modules.some(({ path }) => message.startsWith(`${path} `)),
    );
  }
  return [...binaries.values()];
}

/** A module's id is a hash of its path, size and time. So it tells whether a file without a build id is the same. */
function identityOf(id: number, path: string, buildId: string | null): ModuleIdentity | undefined {
  if (buildId) return { path, buildId, fileBytes: 0, modifiedSeconds: 0, modifiedNs: 0 };
  try {
    const { size, mtimeNs } = statSync(path, { bigint: true });
    const [modifiedSeconds, modifiedNs] = [Number(mtimeNs / 1_000_000_000n), Number(mtimeNs % 1_000_000_000n)];
    const identity = { path, buildId, fileBytes: Number(size), modifiedSeconds, modifiedNs };
    return moduleIdOf(identity) === id ? identity : undefined;
  } catch {
    return undefined;
  }
}
