import { isUsed, type Life, throughout } from "../../access/lives.ts";
import { formatBytes, formatShare, MiB } from "../../units.ts";
import { blocksWere, ruleOf, useAt } from "./lines.ts";

/** A line that asks for one size again and again must allow for the fullest of those blocks. */
function needsBySize(blocks: Life[]): Map<number, number> {
  const needs = new Map<number, number>();
  for (const { bytes, neededBytes } of blocks) needs.set(bytes, Math.max(needs.get(bytes) ?? 0, neededBytes));
  return needs;
}

export const oversizedAllocation = ruleOf({
  rule: "oversized-allocation",
  isWaste: true,
  choose(blocks) {
    const needs = needsBySize(blocks);
    return blocks.filter(
      (life) => isUsed(life) && life.bytes - needs.get(life.bytes)! >= Math.max(life.bytes / 4, MiB),
    );
  },
  reliefs({ blocks }) {
    const needs = needsBySize(blocks);
    return blocks.map((life) => throughout(life, life.bytes - needs.get(life.bytes)!));
  },
  async tell(found) {
    const { bytes, lastUseNs } = found.example;
    const needed = needsBySize(found.blocks).get(bytes)!;
    const part = `${formatBytes(needed)} of ${formatBytes(bytes)} (${formatShare(needed / bytes)})`;
    return {
      evidence: `${blocksWere(found)} only partly touched: all uses lie in ${part}. The last was by ${await useAt(found, lastUseNs)}.`,
      advice: "Size it by what this run needs, or grow it on demand. Another input may need more.",
    };
  },
});
