import { isUsed, throughout } from "../../access/lives.ts";
import { blocksWere, ruleOf } from "./lines.ts";

export const unusedAllocation = ruleOf({
  rule: "unused-allocation",
  isWaste: true,
  choose: (blocks) => blocks.filter((life) => !isUsed(life)),
  reliefs: ({ blocks }) => blocks.map((life) => throughout(life, life.bytes)),
  tell: async (found) => ({
    evidence: `${blocksWere(found)} never touched by a kernel, a copy or a memset.`,
    advice: "Remove the allocation, or make it only on the path that uses it.",
  }),
});
