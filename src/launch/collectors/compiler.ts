import { statSync } from "node:fs";
import { UserError } from "../../errors.ts";
import { findProgram } from "../../find-program.ts";

export interface Compiler {
  path: string;
  /** The rest of $CXX, as in "ccache g++". */
  leadingArguments: string[];
  /** Changes when the compiler does. Asking for its version would cost every run a process. */
  identity: string;
}

export function findCompiler(): Compiler | undefined {
  const chosen = process.env.CXX?.trim();
  const commands = chosen ? [[chosen], chosen.split(/\s+/)] : [["c++"], ["g++"], ["clang++"]];
  for (const [name, ...leadingArguments] of commands) {
    const path = findProgram(name!);
    if (path === undefined) continue;
    const { size, mtimeMs } = statSync(path);
    return { path, leadingArguments, identity: [size, mtimeMs, ...leadingArguments].join(" ") };
  }
  return undefined;
}

export function missingCompiler(): UserError {
  const chosen = process.env.CXX?.trim();
  return new UserError(
    chosen
      ? `CXX names ${chosen}, which was not found; set it to a C++17 compiler, or unset it`
      : "no C++ compiler was found, and Tidemark builds its collectors at first use; install g++ or clang++, or set CXX",
  );
}
