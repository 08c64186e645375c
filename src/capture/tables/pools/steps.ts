/** From the changes of phase that the collector saw to the phases and steps that people mean. */
import type { TrainingPhase } from "../../../profile/tables/pools.ts";

export interface Change {
  phase: TrainingPhase;
  /** Whether a step ended just before. */
  ended: "none" | "optimizer" | "range";
  /** Of `other`: the site that allocated first, or 0. */
  site: number;
  isUpload: boolean;
}

/** Outside modules, optimizers and loaders, an upload loads data, and what leads to a backward pass is forward. */
export function refinedPhases(changes: Change[]): TrainingPhase[] {
  const phases = changes.map(({ phase }) => phase);
  const first = phases.findIndex((phase) => phase !== "other");
  const bySite = new Map<number, TrainingPhase>();
  let next: TrainingPhase = "other";
  for (let index = changes.length - 1; index >= first && index >= 0; index--) {
    const { phase, ended, site, isUpload } = changes[index]!;
    if (phase !== "other") next = phase;
    else if (site !== 0) {
      phases[index] = isUpload ? "data" : next === "backward" ? "forward" : "other";
      bySite.set(site, phases[index]!);
    }
    if (ended !== "none") next = "other";
  }
  // The loop's first lines run before anything marks the training as begun, and are known by running again.
  let start = first;
  for (; start > 0 && bySite.has(changes[start - 1]!.site); start--) {
    phases[start - 1] = bySite.get(changes[start - 1]!.site)!;
  }
  return phases.fill("setup", 0, Math.max(start, 0));
}

/** The indices of the changes before which a step ended: by the optimizer, else by NVTX, else by each backward pass. */
function stepEnds(changes: Change[], phases: TrainingPhase[]): number[] {
  const where = (test: (index: number) => boolean): number[] => [...changes.keys()].filter(test);
  const passes = where((index) => phases[index - 1] === "backward" && phases[index] !== "backward");
  const optimized = where((index) => changes[index]!.ended === "optimizer");
  if (optimized.length === 0) {
    const ranges = where((index) => changes[index]!.ended === "range");
    return ranges.length > 0 ? ranges : passes;
  }
  // Optimizers that step one after another share a step, unless a replayed CUDA graph hides the passes between them.
  if (passes.length * 4 < optimized.length) return optimized;
  return optimized.filter((end, at) => {
    const between = phases.slice(end, optimized[at + 1] ?? end);
    return at === optimized.length - 1 || between.includes("forward") || between.includes("backward");
  });
}

/** The step of each change. What follows the last whole step is one only if it got to `backward`, or `failed`. */
export function stepNumbers(changes: Change[], phases: TrainingPhase[], failed: boolean): (number | null)[] {
  const ends = stepEnds(changes, phases);
  const rest = phases.slice(ends.at(-1) ?? 0);
  const isUnfinished = rest.includes("backward") || (failed && rest.includes("forward"));
  let passed = 0;
  return phases.map((phase, index) => {
    if (index === ends[passed]) passed++;
    return phase === "setup" || (passed === ends.length && !isUnfinished) ? null : passed + 1;
  });
}
