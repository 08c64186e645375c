import { afterUse, isUsed } from "../../access/lives.ts";
import { blocksWere, isAtPeak, ruleOf, useAt } from "./lines.ts";

export const lateFree = ruleOf({
  rule: "late-free",
  choose: (blocks, lives) => blocks.filter((life) => isAtPeak(life, lives) && life.doneNs < lives.replay.peakNs),
  reliefs: ({ all }) => all.filter(isUsed).map(({ doneNs, endNs, bytes }) => afterUse(doneNs, endNs, bytes)),
  tell: async (found, isPython) => ({
    evidence: `${blocksWere(found)} still held at the peak, but last used before it, by ${await useAt(found, found.example.lastUseNs)}.`,
    advice: isPython
      ? "Drop the last reference to it after that use, with `del` or by letting its function return."
      : "Free it after that use.",
  }),
});
