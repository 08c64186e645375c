import { beforeFirstUse, isUsed } from "../../access/lives.ts";
import { blocksWere, isAtPeak, ruleOf, useAt } from "./lines.ts";

export const earlyAllocation = ruleOf({
  rule: "early-allocation",
  choose: (blocks, lives) => blocks.filter((life) => isAtPeak(life, lives) && life.firstUseNs > lives.replay.peakNs),
  reliefs: ({ all }) => all.filter(isUsed).map(beforeFirstUse),
  tell: async (found) => ({
    evidence: `${blocksWere(found)} held at the peak, and first used only after it, by ${await useAt(found, found.example.firstUseNs)}.`,
    advice: "Allocate it just before that use.",
  }),
});
