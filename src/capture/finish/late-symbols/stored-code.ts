/** What a finished profile holds of each binary, which is enough to look it up again. */
import { statSync } from "node:fs";
import type { Database } from "../../../profile/database.ts";
import { flag, numbers, stored, text, typed } from "../../../profile/typed-sql.ts";
import { hasCode } from "../../../profile/warning-rows.ts";
import type { ModuleIdentity, ModuleSymbols, SourceFrame, Variable } from "../../../symbols/types.ts";
import { describeWarning, WARNING_CODES, type WarningCode } from "../../../warning-codes.ts";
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

const SYMBOL_WARNINGS = WARNING_CODES.filter((code) => describeWarning(code).ofSymbols);
const WARNING = { code: text<WarningCode>(), message: text(), subject: text() };

const VARIABLE = {
  ...stored("variables", "moduleId", "name", "bytes", "file", "line"),
  kind: text<Variable["kind"]>(),
};
const FRAME = { ...stored("frames", "frameId", "function", "file", "line"), ...numbers(["moduleId", "address"]) };
const MODULE = {
  ...stored("modules", "moduleId", "path", "buildId"),
  hasData: flag("module_id IN (SELECT module_id FROM module_data)"),
};

export async function storedBinaries(database: Database): Promise<StoredBinary[]> {
  const modules = await database.select(typed`SELECT ${MODULE} FROM modules ORDER BY path, module_id`);
  const warnings = await database.select(typed`
    SELECT DISTINCT ${WARNING} FROM warnings WHERE subject NOTNULL AND ${hasCode(...SYMBOL_WARNINGS)}`);
  const binaries = new Map<number, StoredBinary>();
  const byModule = new Map<number, { module: StoredModule; content: number }>();
  for (const { moduleId: id, path, buildId, hasData } of modules) {
    const content = contentId(id, buildId);
    if (!binaries.has(content)) binaries.set(content, { modules: [], places: [], warnings: [] });
    const module = { id, path, identity: identityOf(id, path, buildId), variables: [], hasData };
    binaries.get(content)!.modules.push(module);
    byModule.set(id, { module, content });
  }
  for (const { moduleId, ...variable } of await database.select(typed`SELECT ${VARIABLE} FROM variables`)) {
    byModule.get(moduleId)?.module.variables.push(variable);
  }
  const frames = await database.select(typed`
    SELECT ${FRAME} FROM frames WHERE module_id IS NOT NULL AND address IS NOT NULL ORDER BY frame_id, inline_depth`);
  for (const { frameId: id, moduleId, address, function: name, file, line } of frames) {
    const content = byModule.get(moduleId)?.content;
    // Two builds with one path, size and time have one row of `modules`. A frame's id tells which build it is of.
    if (content === undefined || nativeFrameId(content, address) !== id) continue;
    const { places } = binaries.get(content)!;
    if (places.at(-1)?.id !== id) places.push({ id, moduleId, address, frames: [] });
    places.at(-1)!.frames.push({ function: name, file, line });
  }
  for (const binary of binaries.values()) {
    if (binary.places.length === 0) continue;
    binary.warnings = warnings.filter(({ subject }) => binary.modules.some(({ path }) => path === subject));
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
