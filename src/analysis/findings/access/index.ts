import { hasAccesses } from "../../access/traffic.ts";
import { loadUses } from "../../access/uses.ts";
import { applyAll, type Found, type Rule, type RuleDescription, shownBy } from "../finding.ts";
import { earlyAllocation } from "./early-allocation.ts";
import { idleAllocation } from "./idle-allocation.ts";
import { lateFree } from "./late-free.ts";
import { oversizedAllocation } from "./oversized-allocation.ts";
import { uncoalesced } from "./uncoalesced.ts";
import { unusedAllocation } from "./unused-allocation.ts";

export const ACCESS_RULES = {
  ...shownBy("access-block", {
    "unused-allocation": "Nothing ever uses a block.",
    "oversized-allocation": "Only a small part of a block is used.",
    "early-allocation": "A block is allocated long before its first use.",
    "late-free": "A block is kept long after its last use.",
    "idle-allocation": "A block lies unused between two uses, at the peak.",
  }),
  uncoalesced: { description: "A kernel moves many more bytes than it uses.", question: { by: "access" } },
} satisfies Record<string, RuleDescription>;

const WITHOUT_COST = [unusedAllocation, oversizedAllocation, earlyAllocation, lateFree];

/** The changes that cost nothing, by what they save, and then those that take work or time. */
export const accessFindings: Rule = async (selection) => {
  if (!(await hasAccesses(selection))) return [];
  await loadUses(selection);
  const findings: Found[] = [];
  for (const rules of [WITHOUT_COST, [uncoalesced], [idleAllocation]]) {
    const found = await applyAll(rules, selection);
    findings.push(...found.sort((a, b) => b.savingBytes! - a.savingBytes!));
  }
  return findings;
};
