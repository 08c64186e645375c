import { basename } from "node:path/posix";
import { sum } from "d3-array";
import { plainName } from "../function-name.ts";
import { isGlibc } from "../host/allocators.ts";
import { counted, formatBytes, formatCount, formatDuration, formatShare, KiB, MiB } from "../units.ts";
import { type Churn, findChurn, inLoops, kernelEvidence, lineNumbers, reuseSaving, timeOfCalls } from "./churn.ts";
import { languageOf, type Rule } from "./finding.ts";
import { CREEPS } from "./realloc-growth.ts";
import { IS_SHORT_LIVED, REUSE_ADVICE } from "./short-lived.ts";
import { findingAt, type UserLine } from "./user-lines.ts";

const MANY_BYTES = 256 * MiB;
const MANY_TIMES = 50;

/** Nearly every program makes small blocks, so a line of those must be large by itself. */
const RECYCLES = `(space = 'heap' OR space = 'mmap' AND NOT throughLibrary) AND freedCount >= 4 AND bytes >= 4 * ownPeakBytes
  AND NOT ${CREEPS} AND NOT coalesce(${IS_SHORT_LIVED}, false)
  AND (meanSize >= ${4 * KiB} OR faultNs > 2 * count * coalesce(smallCallNs, 0)
    OR kind = 'native' AND bytes >= ${MANY_BYTES} AND bytes >= ${MANY_TIMES} * ownPeakBytes)`;

const LEAST_SHARE = 0.03;
const LEAST_SAVING_NS = 20e6;

function matters(lines: UserLine[]): boolean {
  const first = lines[0]!;
  const { countsFaults, cpuNs, runNs } = first;
  if (!countsFaults) {
    // Then the bytes decide: 100 MB a second is a few percent of a core, if they are faulted in.
    return sum(lines, (line) => line.bytes) >= Math.max(MANY_BYTES, MANY_TIMES * heldBytes(lines), runNs / 10);
  }
  // Most calls of a Python line are for small objects, which it cannot avoid.
  const pythonCalls = sum(lines, (line) => (line.kind === "python" ? 2 * line.freedCount : 0));
  const savingNs = reuseSaving(lines)! - timeOfCalls(first, pythonCalls)!;
  return savingNs >= Math.max(LEAST_SAVING_NS, (cpuNs ?? runNs) * LEAST_SHARE);
}

/** An upper bound, since the lines may peak at different times. */
function heldBytes(lines: UserLine[]): number {
  return Math.min(
    sum(lines, (line) => line.ownPeakBytes),
    lines[0]!.spacePeakBytes,
  );
}

const MOST_FUNCTIONS = 4;

/** The functions that make up the cost, each with its part. */
function parts({ functions, savingNs }: Churn): string {
  const shown = functions.filter((lines) => (reuseSaving(lines) ?? 0) >= (savingNs ?? 0) / 20).slice(0, MOST_FUNCTIONS);
  const texts = shown.map((lines) => {
    const { function: name, file, line } = lines[0]!;
    const numbers = lineNumbers(lines);
    const where = file !== null && basename(file) + (numbers ? `, ${numbers}` : line ? `:${line}` : "");
    const time = lines[0]!.countsFaults ? `${formatDuration(reuseSaving(lines)!)} in ` : "";
    return `${time}${plainName(name ?? "")}${where ? ` (${where})` : ""}`;
  });
  const rest = functions.length - shown.length;
  return [...texts, ...(rest > 0 ? [`less in ${counted(rest, "other function")}`] : [])].join("; ");
}

function evidenceOf(churn: Churn): string {
  const { lines, first, functions, savingNs } = churn;
  const bytes = sum(lines, (line) => line.bytes);
  const blocks = sum(lines, (line) => line.count);
  const held = heldBytes(lines);
  const isAlone = new Set(lines.map((line) => line.lineId)).size === 1;
  const who = isAlone
    ? "This line"
    : functions.length === 1
      ? `This function, on ${lineNumbers(lines) ?? "several lines"},`
      : `${functions.length} functions in one loop`;
  const share =
    first.countsFaults && first.cpuNs
      ? ` It took ${formatShare(Math.min(savingNs! / first.cpuNs, 1))} of the process's CPU time`
      : "";
  return (
    `${who} allocated ${formatBytes(bytes)} in ${counted(blocks, "block")}, ${formatCount(bytes / Math.max(held, 1))} times the ${formatBytes(held)} ever held.` +
    kernelEvidence(lines, savingNs) +
    (functions.length > 1 ? `${share || " The most"}: ${parts(churn)}.` : share && `${share}.`)
  );
}

/** glibc keeps what is freed if it maps no block by itself, and has room to spare before it trims. */
function adviceOf({ lines, first }: Churn): string {
  const givesBack = first.space === "heap" && isGlibc(first.allocator) && lines.some((line) => line.systemCalls > 0);
  const trimBytes = 2 ** Math.ceil(Math.log2(2 * first.spacePeakBytes));
  const setting = ` Or have glibc keep the freed pages: MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=${trimBytes}.`;
  const language = languageOf(first);
  const isTooLargeForStack = first.meanSize >= 64 * KiB && (language === "c" || language === "c++");
  const reuse = isTooLargeForStack
    ? "Allocate the buffers once, outside the loop, and reuse them: keep them in a workspace that outlives the call."
    : REUSE_ADVICE[language];
  return reuse + (givesBack ? setting : "");
}

export const recycling: Rule = async (selection) => {
  const churns = await findChurn(selection, RECYCLES, inLoops, matters);
  return churns.map((churn) =>
    findingAt("recycling", churn.first, {
      evidence: evidenceOf(churn),
      advice: adviceOf(churn),
      savingNs: churn.savingNs,
    }),
  );
};
