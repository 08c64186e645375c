import { loadMoves } from "../../gpu/moves.ts";
import { recorded } from "../../gpu/scope.ts";
import type { Finding, Rule } from "../finding.ts";
import { allocationChurn } from "./allocation-churn.ts";
import { blockingCopies } from "./blocking-copies.ts";
import { deadCopy } from "./dead-copy.ts";
import { fragmentation } from "./fragmentation.ts";
import { invalidCopy } from "./invalid-copy.ts";
import { managedPingPong } from "./managed-ping-pong.ts";
import { pageableAsync } from "./pageable-async.ts";
import { pageableCopies } from "./pageable-copies.ts";
import { redundantCopy } from "./redundant-copy.ts";
import { roundTrip } from "./round-trip.ts";
import { smallCopies } from "./small-copies.ts";
import { stridedCopies } from "./strided-copies.ts";
import { unalignedCopy } from "./unaligned-copy.ts";

const GRAVE: Rule[] = [invalidCopy, fragmentation];

const COSTING_TIME: Rule[] = [
  redundantCopy,
  roundTrip,
  deadCopy,
  stridedCopies,
  smallCopies,
  pageableAsync,
  pageableCopies,
  blockingCopies,
  unalignedCopy,
  managedPingPong,
  allocationChurn,
];

/** Errors and lost memory first, then the largest saving of time. */
export const gpuFindings: Rule = async (selection) => {
  const { timeline, allocations } = await recorded(selection);
  if (!timeline && !allocations) return [];
  await loadMoves(selection);
  const apply = async (rules: Rule[]): Promise<Finding[]> => {
    const findings: Finding[] = [];
    for (const rule of rules) findings.push(...(await rule(selection)));
    return findings;
  };
  return [
    ...(await apply(GRAVE)),
    ...(await apply(COSTING_TIME)).sort((a, b) => (b.savingNs ?? 0) - (a.savingNs ?? 0)),
  ];
};
