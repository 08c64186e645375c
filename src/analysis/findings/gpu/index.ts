import { loadMoves } from "../../gpu/moves.ts";
import { recorded } from "../../gpu/scope.ts";
import type { Selection } from "../../selection.ts";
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

/** Of two findings at one line, the earlier is the better advice. */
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

/** Errors and lost memory first, then the lines with most time to save. */
export const gpuFindings: Rule = async (selection) => {
  const { timeline, allocations } = await recorded(selection);
  if (!timeline && !allocations) return [];
  await loadMoves(selection);
  const grave = await apply(GRAVE, selection);
  const costly = await apply(COSTING_TIME, selection);
  const lineSaving = ({ file, line }: Finding): number =>
    Math.max(...costly.map((other) => (other.file === file && other.line === line ? (other.savingNs ?? 0) : 0)));
  const weight = (finding: Finding): number => (finding.line === null ? (finding.savingNs ?? 0) : lineSaving(finding));
  return [...grave, ...costly.toSorted((a, b) => weight(b) - weight(a))];
};

async function apply(rules: Rule[], selection: Selection): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const rule of rules) findings.push(...(await rule(selection)));
  return findings;
}
