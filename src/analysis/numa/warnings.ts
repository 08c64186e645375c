import type { Scope } from "../selection.ts";
import type { Warning } from "../warnings.ts";

const NOT_LOADED: Warning = {
  code: "numa-not-traced",
  message: "the NUMA collector was not loaded; Tidemark's cache must be readable where the program runs",
  processCount: 0,
};

const NOT_COMPILED_FOR_IT: Warning = {
  code: "numa-not-instrumented",
  message: "no access was counted; --trace numa-exact needs code compiled and linked with $(tidemark env --numa-flags)",
  processCount: 0,
};

/** These are about the whole profile: a launcher or a shell is never compiled for exact counts. */
export async function numaWarnings({ database, profile, processes }: Scope): Promise<Warning[]> {
  const word = profile.manifest.trace.find((each) => each.startsWith("numa"));
  if (word === undefined || processes.length === 0) return [];
  if (!(await database.exists("FROM numa_processes"))) return [NOT_LOADED];
  return word === "numa-exact" && !(await database.exists("FROM numa_accesses")) ? [NOT_COMPILED_FOR_IT] : [];
}
