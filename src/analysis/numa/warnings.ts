import type { Scope } from "../selection.ts";
import type { Warning } from "../warnings.ts";

const NOT_COMPILED_FOR_IT: Warning = {
  code: "numa-not-instrumented",
  message: "no access was counted; --trace numa-exact needs code compiled and linked with $(tidemark env --numa-flags)",
  processCount: 0,
};

/** A launcher or a shell is never compiled for exact counts, so only a profile without any is warned of. */
export async function numaWarnings({ database, profile, processes }: Scope): Promise<Warning[]> {
  if (!profile.manifest.trace.includes("numa-exact") || processes.length === 0) return [];
  const counted = await database.rows("FROM numa_accesses LIMIT 1");
  return counted.length > 0 ? [] : [NOT_COMPILED_FOR_IT];
}
