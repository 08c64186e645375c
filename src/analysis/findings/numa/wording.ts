import type { Space } from "../../../profile/spaces.ts";
import { countedAccesses, type NumaMethod } from "../../numa/method.ts";
import type { Place } from "../../sites.ts";
import { counted, formatCount, formatShare } from "../../units.ts";
import type { Found } from "../finding.ts";
import type { RuleId } from "../index.ts";

/** "48% of the time spent on it (310 of 645 samples)". */
export function shareOf(method: NumaMethod, part: number, whole: number, object: string): string {
  const subject = method.exact ? `the accesses to ${object}` : `the time spent on ${object}`;
  return `${formatShare(part / whole)} of ${subject} (${formatCount(part)} of ${countedAccesses(method, whole)})`;
}

interface Subject {
  place: Place;
  space: Space | null;
  processId: number;
  processCount: number;
}

/** No saving is given: the time that a remote access adds cannot be told from this run. */
export function numaFinding(
  rule: RuleId,
  method: NumaMethod,
  { place, space, processId, processCount }: Subject,
  { evidence, advice }: Pick<Found, "evidence" | "advice">,
): Found {
  const isInferred = method.estimatedShare >= 0.05;
  const parts = [
    method.simulated && `Simulated on ${method.nodeCount} nodes.`,
    evidence,
    processCount > 1 && `Likewise in ${counted(processCount - 1, "other process", "other processes")}.`,
    isInferred && "Where the pages lie is estimated.",
  ];
  const estimated = !method.exact || method.simulated || method.touchesEstimated || isInferred;
  return {
    rule,
    space,
    processId,
    ...place,
    evidence: parts.filter(Boolean).join(" "),
    advice,
    savingBytes: null,
    savingNs: null,
    estimated,
  };
}
