import type { Selection } from "../selection.ts";
import { accessFindings } from "./access/index.ts";
import type { Finding, Rule } from "./finding.ts";
import { gpuFindings } from "./gpu/index.ts";
import { largeGlobals } from "./large-globals.ts";
import { largeStack } from "./large-stack.ts";
import { leak } from "./leak.ts";
import { numaFindings } from "./numa/index.ts";
import { outOfMemory } from "./out-of-memory.ts";
import { poolOutOfMemory } from "./pool-out-of-memory.ts";
import { reallocGrowth } from "./realloc-growth.ts";
import { recycling } from "./recycling.ts";
import { shortLived } from "./short-lived.ts";
import { tinyAllocations } from "./tiny-allocations.ts";
import { growthWithTraining } from "./training-growth.ts";
import { loadUserLines } from "./user-lines.ts";

/** The gravest first. Each lists its own findings by size. */
const RULES: Rule[] = [
  poolOutOfMemory,
  outOfMemory,
  leak,
  growthWithTraining,
  gpuFindings,
  accessFindings,
  numaFindings,
  reallocGrowth,
  shortLived,
  recycling,
  tinyAllocations,
  largeGlobals,
  largeStack,
];

export async function findAll(selection: Selection): Promise<Finding[]> {
  await loadUserLines(selection);
  const findings: Finding[] = [];
  for (const rule of RULES) findings.push(...(await rule(selection)));
  return findings;
}
