import { hasAccesses } from "../../access/traffic.ts";
import { loadUses } from "../../access/uses.ts";
import type { Found, Rule, RuleDescription } from "../finding.ts";
import { earlyAllocation } from "./early-allocation.ts";
import { idleAllocation } from "./idle-allocation.ts";
import { lateFree } from "./late-free.ts";
import { oversizedAllocation } from "./oversized-allocation.ts";
import { uncoalesced } from "./uncoalesced.ts";
import { unusedAllocation } from "./unused-allocation.ts";

export const ACCESS_RULES = {
  "unused-allocation": { description: "Nothing ever uses a block.", question: { by: "access-block" } },
  "oversized-allocation": { description: "Only a small part of a block is used.", question: { by: "access-block" } },
  "early-allocation": {
    description: "A block is allocated long before its first use.",
    question: { by: "access-block" },
  },
  "late-free": { description: "A block is kept long after its last use.", question: { by: "access-block" } },
  uncoalesced: { description: "A kernel moves many more bytes than it uses.", question: { by: "access" } },
  "idle-allocation": {
    description: "A block lies unused between two uses, at the peak.",
    question: { by: "access-block" },
  },
} satisfies Record<string, RuleDescription>;

const WITHOUT_COST = [unusedAllocation, oversizedAllocation, earlyAllocation, lateFree];

/** The changes that cost nothing, by what they save, and then those that take work or time. */
export const accessFindings: Rule = async (selection) => {
  if (!(await hasAccesses(selection))) return [];
  await loadUses(selection);
  const findings: Found[] = [];
  for (const rules of [WITHOUT_COST, [uncoalesced], [idleAllocation]]) {
    const found: Found[] = [];
    for (const rule of rules) found.push(...(await rule(selection)));
    findings.push(...found.sort((a, b) => b.savingBytes! - a.savingBytes!));
  }
  return findings;
};
