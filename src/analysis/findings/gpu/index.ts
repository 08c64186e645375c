import { loadMoves } from "../../gpu/moves.ts";
import { recorded } from "../../gpu/scope.ts";
import type { Selection } from "../../selection.ts";
import type { Found, Rule, RuleDescription } from "../finding.ts";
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

export const GPU_RULES = {
  "invalid-copy": {
    description: "A copy runs past the end of its block, or uses a freed one.",
    question: { by: "transfer" },
  },
  fragmentation: { description: "Small blocks keep the driver's pages taken.", question: { by: "address" } },
  "redundant-copy": { description: "The same data is copied again.", question: { by: "transfer" } },
  "round-trip": { description: "Data goes to the host and comes straight back.", question: { by: "transfer" } },
  "dead-copy": { description: "What is copied is overwritten before any use.", question: { by: "transfer" } },
  "strided-copies": {
    description: "Strided copies are slower than contiguous ones would be.",
    question: { by: "transfer" },
  },
  "small-copies": { description: "Many small copies could be one.", question: { by: "transfer" } },
  "pageable-async": {
    description: "An asynchronous copy blocks, since its host memory is not pinned.",
    question: { by: "transfer" },
  },
  "pageable-copies": {
    description: "Copies are slow, since their host memory is not pinned.",
    question: { by: "transfer" },
  },
  "blocking-copies": {
    description: "Copies and kernels take turns where they could overlap.",
    question: { by: "transfer" },
  },
  "unaligned-copy": {
    description: "Copies are slow, since their addresses are not aligned.",
    question: { by: "transfer" },
  },
  "managed-ping-pong": {
    description: "Managed pages move back and forth between the host and the GPU.",
    question: { by: "migration" },
  },
  "allocation-churn": {
    description: "GPU or pinned memory is allocated and freed again and again.",
    question: { by: "line", sort: "count" },
  },
} satisfies Record<string, RuleDescription>;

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
  const lineSaving = ({ file, line }: Found): number =>
    Math.max(...costly.map((other) => (other.file === file && other.line === line ? (other.savingNs ?? 0) : 0)));
  const weight = (finding: Found): number => (finding.line === null ? (finding.savingNs ?? 0) : lineSaving(finding));
  return [...grave, ...costly.toSorted((a, b) => weight(b) - weight(a))];
};

async function apply(rules: Rule[], selection: Selection): Promise<Found[]> {
  const findings: Found[] = [];
  for (const rule of rules) findings.push(...(await rule(selection)));
  return findings;
}
