import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readableCaches, writableCache } from "../../cache-folder.ts";
import { cppHeader } from "../../capture/cpp-header.ts";
import { onceUnderLock } from "../../file-lock.ts";
import { isExecutable } from "../../find-program.ts";
import { PACKAGE_ROOT } from "../../package-root.ts";
import type { Progress } from "../../progress.ts";
import type { Artefact } from "./artefacts.ts";
import { compile } from "./compile.ts";
import { type Compiler, missingCompiler } from "./compiler.ts";

/** The start of the name of every folder that holds a build of these very sources. The compiler's hash follows it. */
function folderPrefix({ file, sources, compileFlags, linkFlags, variant }: Artefact, common: string): string {
  const hash = createHash("sha256")
    .update(common)
    .update(JSON.stringify([compileFlags, linkFlags, variant]));
  for (const path of sources) hash.update(`\0${path.replace(PACKAGE_ROOT, "")}\0`).update(readFileSync(path));
  return `${file}-${hash.digest("hex").slice(0, 16)}-`;
}

/** A compute node often has no compiler, but shares its cache with a login node that has. */
function builtByAnyCompiler(file: string, prefix: string): string {
  const path = readableCaches()
    .filter(existsSync)
    .flatMap((cache) => readdirSync(cache).map((name) => (name.startsWith(prefix) ? join(cache, name, file) : "")))
    .find(isExecutable);
  if (path === undefined) throw missingCompiler();
  return path;
}

/** The paths of the artefacts, each in a folder named after what it is made from. Compiles those that are missing. */
export async function buildByContent(
  artefacts: Artefact[],
  { compiler, system }: { compiler: Compiler | undefined; system: string },
  progress: Progress,
): Promise<string[]> {
  const header = cppHeader();
  const common = header + system;
  if (compiler === undefined) return artefacts.map((each) => builtByAnyCompiler(each.file, folderPrefix(each, common)));

  const compilerHash = createHash("sha256").update(compiler.identity).digest("hex").slice(0, 8);
  const caches = readableCaches();
  const steps = { done: 0, total: 0 };
  const advance = (done: number, added: number): void => {
    steps.done += done;
    steps.total += added;
    progress("Building the collectors, once", steps.done, steps.total);
  };
  const outcomes = await Promise.allSettled(
    artefacts.map(async (artefact) => {
      const name = folderPrefix(artefact, common) + compilerHash;
      const cached = caches.map((cache) => join(cache, name, artefact.file)).find(isExecutable);
      if (cached !== undefined) return cached;
      const folder = join(writableCache(), name);
      const path = join(folder, artefact.file);
      const work = (): Promise<void> => compile({ artefact, compiler, header, folder, advance });
      await onceUnderLock(`${folder}.lock`, () => isExecutable(path), work);
      return path;
    }),
  );
  return outcomes.map((outcome) => {
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  });
}
