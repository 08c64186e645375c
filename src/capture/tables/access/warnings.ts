import type { WarningCode } from "../../../warning-codes.ts";
import type { AccessProcess } from "./process.ts";
import type { Work } from "./work.ts";

const MOST_NAMES = 5;
const LONGEST_NAME = 60;
const UNJUDGED = "no block that was live then is judged for its size or its life";

/** For each value of `access_work.unseen`: the warning's code, and what follows the kernels' names. */
const CAUSES: Record<string, [code: WarningCode, text: string]> = {
  filtered: ["access-filtered", "were left out by the kernel patterns"],
  skipped: ["access-filtered", "were left out by --access-every"],
  unpatched: ["access-unpatched", "could not be patched"],
  texture: ["access-unpatched", "read textures, and such instructions cannot be patched"],
  surface: ["access-unpatched", "use surfaces, and such instructions cannot be patched"],
  "tensor-copy": ["access-unpatched", "make tensor copies (TMA), and such instructions cannot be patched"],
  "bulk-copy": ["access-unpatched", "make bulk copies, which this release of CUDA's Sanitizer cannot patch"],
  "unknown-code": ["access-unpatched", "have code that could not be searched for instructions that cannot be patched"],
  indirect: ["access-unpatched", "ran in another context than their call's, or beside graphs that the GPU launches"],
  "no-room": ["access-no-room", "found no room for their counters"],
  unfinished: ["access-unfinished", "had not ended when the profile did, or failed"],
  outlasted: [
    "access-unfinished",
    "ran on while the program allocated, and reached memory that was not known at their start",
  ],
};

function shortName(name: string): string {
  const bare = /^(?:void )?((?:\(anonymous namespace\)|[^<(])+)/.exec(name)?.[1] ?? name;
  return bare.length > LONGEST_NAME ? `${bare.slice(0, LONGEST_NAME - 1)}…` : bare;
}

function listOf(names: string[]): string {
  const more = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(", ") + (more > 0 ? ` and ${more} more (see access_work.unseen)` : "");
}

export function warnOfEarlyEnd({ context: { warn } }: AccessProcess): void {
  warn(
    "access-cut-short",
    `the program failed, was killed or is still running; ${UNJUDGED}, but top --by access-block shows what was touched so far`,
  );
}

export function warnOfUnseen({ context: { warn }, recording }: AccessProcess, work: Map<number, Work>): void {
  warn(
    "access-distorted",
    "kernels were patched and ran one at a time, so all times are distorted; for a GPU timeline, run again with --trace cuda",
  );
  const kernels = new Map<string, Set<string>>();
  for (const { unseen, name } of work.values()) {
    if (unseen !== null) kernels.set(unseen, (kernels.get(unseen) ?? new Set<string>()).add(name ?? "a kernel"));
  }
  for (const [cause, [code, text]] of Object.entries(CAUSES)) {
    const names = [...new Set(Array.from(kernels.get(cause) ?? [], shortName))];
    if (names.length === 0) continue;
    warn(code, `launches of ${names.length === 1 ? "kernel" : "kernels"} ${listOf(names)} ${text}; ${UNJUDGED}`);
  }
  if (kernels.has("unknown-copy")) {
    warn(
      "access-unknown-copy",
      `the memory of some copies is not known, as for a graph's copies of arrays and for batches of 3D copies; ${UNJUDGED}`,
    );
  }
  if (recording.fullTime !== 0) {
    warn(
      "access-full",
      "only the first four million blocks, launches and uses were kept, and blocks that lived on are not judged; profile a shorter run",
    );
  }
}
