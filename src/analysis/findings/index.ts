import { canJudge } from "../lacking.ts";
import type { Selection } from "../selection.ts";
import { ACCESS_RULES, accessFindings } from "./access/index.ts";
import { copyOnWrite } from "./copy-on-write.ts";
import { type Finding, type Found, isSameLine, type Rule, type RuleDescription } from "./finding.ts";
import { fragmentation } from "./fragmentation.ts";
import { GPU_RULES, gpuFindings } from "./gpu/index.ts";
import { gpuLeak } from "./gpu/leak.ts";
import { refusedCalls } from "./gpu/refused-calls.ts";
import { largeGlobals } from "./large-globals.ts";
import { largeStack } from "./large-stack.ts";
import { leak } from "./leak.ts";
import { NUMA_RULES, numaFindings } from "./numa/index.ts";
import { outOfMemory } from "./out-of-memory.ts";
import { reallocGrowth } from "./realloc-growth.ts";
import { recycling } from "./recycling.ts";
import { referenceCycle } from "./reference-cycle.ts";
import { shortLived } from "./short-lived.ts";
import { keptOrGrowing } from "./tensors/growth.ts";
import { poolOutOfMemory } from "./tensors/out-of-memory.ts";
import { tinyAllocations } from "./tiny-allocations.ts";
import { unjoinedThreads } from "./unjoined-threads.ts";

export const RULES = {
  "out-of-memory": {
    description: "A request or a CUDA call failed, or a process was killed, for want of memory.",
    threshold: "Any such failure, or a kill with evidence of its cause.",
    question: { by: "line" },
  },
  killed: {
    description: "A process was killed, and nothing shows that memory was the cause.",
    threshold: "16 MiB was live.",
    question: { by: "line" },
  },
  leak: {
    description:
      "No pointer is left to blocks on the host, threads were never joined, or a GPU's blocks were never freed.",
    threshold: "4 KiB if the loss repeats. Otherwise 64 KiB and 0.1% of the peak, or 1 MiB under a library's call.",
    question: { by: "line", sort: "lostBytes" },
  },
  growth: {
    description: "What a line holds rises for as long as the program works.",
    threshold:
      "1 MiB and 2% of the peak, steadily, for 50 ms and a fifth of the time since the first allocation, into its second half.",
    question: { by: "line" },
    isSymptom: true,
  },
  "kept-graph": {
    description: "Autograd's graphs outlive their step, or are never run backward.",
    threshold: "A tenth of the pool, at its peak or at a failed request.",
    question: { by: "line" },
  },
  "reference-cycle": {
    description: "Memory waits for Python's cycle collector, and raises the peak.",
    threshold: "16 MiB and a fifth of the peak, of which a line made a tenth.",
    question: { by: "line" },
  },
  fragmentation: {
    description: "Freed memory stays taken, since the blocks that are left pin its pages.",
    threshold:
      "32 MiB that raised the peak by 15%, or was 40% of the process for 1 s and a fifth of the run. On a GPU, 16 MiB and a tenth of the peak.",
    question: { by: "line" },
  },
  "copy-on-write": {
    description: "Forked workers copy the pages of what their parent allocated.",
    threshold: "32 MiB and 5% of the whole job's peak.",
    question: { by: "line" },
  },
  "realloc-growth": {
    description: "A block is grown in many small steps.",
    threshold:
      "200 resizes by less than an eighth, and a sixth of the line's allocations, over 16 MiB or 10,000 steps.",
    question: { by: "line", sort: "count" },
  },
  "short-lived": {
    description: "Many blocks are freed right after they are made.",
    threshold: "50,000 blocks lived under 100 µs on average, and came at 50,000 a second or took 1% of the run.",
    question: { by: "line", sort: "count" },
  },
  recycling: {
    description: "A line, function or loop spends time on allocating the same memory again and again.",
    threshold: "Each line allocated four times what it ever held, for 20 ms and 3% of the CPU time together.",
    question: { by: "line", sort: "bytes" },
  },
  "tiny-allocations": {
    description: "Many blocks are smaller than their own overhead.",
    threshold:
      "50,000 blocks of 32 bytes or less on average cost as much as `short-lived` needs, or held 1 MiB and 2% of the peak.",
    question: { by: "line", sort: "count" },
  },
  "large-globals": {
    description: "A global or thread-local variable is large.",
    threshold: "8 MiB and 2% of the heap's peak, with all threads' copies.",
    question: { by: "variable" },
  },
  "large-stack": {
    description: "A function takes much of a deep stack.",
    threshold: "A stack of 1 MiB, a quarter of it in one function.",
    question: { by: "stack-use" },
  },
  ...GPU_RULES,
  ...ACCESS_RULES,
  ...NUMA_RULES,
} satisfies Record<string, RuleDescription>;

export type RuleId = keyof typeof RULES;

export const isSymptom = ({ rule }: Finding): boolean => "isSymptom" in RULES[rule];

/** Rules that cost only time are as grave as their savings. */
function bySaving(rules: Rule[]): Rule {
  return async (selection) => {
    const found: Found[] = [];
    for (const rule of rules) found.push(...(await rule(selection)));
    return found.sort((a, b) => (b.savingNs ?? 0) - (a.savingNs ?? 0));
  };
}

/** This is the order of findings everywhere: the gravest first. Each lists its own findings by size. */
const RANKED: Rule[] = [
  poolOutOfMemory,
  outOfMemory,
  refusedCalls,
  gpuLeak,
  leak,
  unjoinedThreads,
  keptOrGrowing,
  referenceCycle,
  copyOnWrite,
  fragmentation,
  gpuFindings,
  accessFindings,
  numaFindings,
  bySaving([reallocGrowth, shortLived, recycling]),
  tinyAllocations,
  largeGlobals,
  largeStack,
];

export async function findAll(selection: Selection): Promise<Finding[]> {
  const found: Found[] = [];
  for (const rule of RANKED) found.push(...(await rule(selection)));
  // Garbage rises too, until the cycle collector runs.
  const isGarbage = (finding: Found): boolean =>
    finding.rule === "growth" &&
    finding.space === "pool" &&
    found.some((other) => other.rule === "reference-cycle" && isSameLine(other, finding));
  return found.filter((finding) => !isGarbage(finding) && canJudge(selection.lacks, finding.rule)).map(described);
}

function described(found: Found): Finding {
  const { description, question }: RuleDescription = RULES[found.rule];
  const space = (found.question?.by ?? question.by) === "line" && found.space !== null ? { space: found.space } : {};
  return {
    ...found,
    timeNs: found.timeNs ?? null,
    holder: found.holder ?? null,
    description,
    question: { ...question, ...space, ...found.question },
  };
}
