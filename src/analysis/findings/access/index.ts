import { hasAccesses } from "../../access/traffic.ts";
import { loadUses } from "../../access/uses.ts";
import type { Finding, Rule } from "../finding.ts";
import { earlyAllocation } from "./early-allocation.ts";
import { idleAllocation } from "./idle-allocation.ts";
import { lateFree } from "./late-free.ts";
import { oversizedAllocation } from "./oversized-allocation.ts";
import { uncoalesced } from "./uncoalesced.ts";
import { unusedAllocation } from "./unused-allocation.ts";

const WITHOUT_COST = [unusedAllocation, oversizedAllocation, earlyAllocation, lateFree];

/** The changes that cost nothing, by what they save, and then those that take work or time. */
export const accessFindings: Rule = async (selection) => {
  if (!(await hasAccesses(selection))) return [];
  await loadUses(selection);
  const findings: Finding[] = [];
  for (const rules of [WITHOUT_COST, [uncoalesced], [idleAllocation]]) {
    const found: Finding[] = [];
    for (const rule of rules) found.push(...(await rule(selection)));
    findings.push(...found.sort((a, b) => b.savingBytes! - a.savingBytes!));
  }
  return findings;
};
