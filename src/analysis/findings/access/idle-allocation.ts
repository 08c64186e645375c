import { afterUse, type Life } from "../../access/lives.ts";
import { places } from "../../gpu/scope.ts";
import { blocksWere, type Case, ruleOf, useAt } from "./lines.ts";

interface Pause {
  life: Life;
  /** When the use before it began, and when all so far had ended. */
  usedNs: number;
  fromNs: number;
  untilNs: number;
}

/** The times between one use of a block and its next, for all of the line's blocks. */
async function pausesOf({ selection, lives, example, all }: Case): Promise<Pause[]> {
  const [ids, used, from, until] = await selection.database.numbers(`
    SELECT block_id::DOUBLE, time_ns::DOUBLE, max(done_ns) OVER uses::DOUBLE, lead(time_ns) OVER uses::DOUBLE AS next
    FROM timed_uses WHERE process_id = ${lives.processId} AND block_id IN (
      SELECT block_id FROM access_blocks JOIN ${places()} USING (stack_id)
      WHERE process_id = ${lives.processId} AND line_id = ${example.lineId})
    WINDOW uses AS (PARTITION BY block_id ORDER BY time_ns) QUALIFY next IS NOT NULL`);
  const byId = new Map(all.map((life) => [life.blockId, life]));
  return Array.from(ids!).flatMap((id, row) =>
    byId.has(id) ? { life: byId.get(id)!, usedNs: used![row]!, fromNs: from![row]!, untilNs: until![row]! } : [],
  );
}

export const idleAllocation = ruleOf({
  rule: "idle-allocation",
  choose: (blocks, { replay: { peakNs }, busyAtPeak }) =>
    blocks.filter(
      ({ blockId, firstUseNs, lastUseNs }) => firstUseNs < peakNs && peakNs < lastUseNs && !busyAtPeak.has(blockId),
    ),
  reliefs: async (found) =>
    (await pausesOf(found)).map(({ life, fromNs, untilNs }) => afterUse(fromNs, untilNs, life.bytes)),
  async tell(found, isPython) {
    const { peakNs } = found.lives.replay;
    const pause = (await pausesOf(found)).find(({ life, untilNs }) => life === found.example && untilNs > peakNs)!;
    return {
      evidence: `${blocksWere(found)} idle across the peak, from ${await useAt(found, pause.usedNs)} until ${await useAt(found, pause.untilNs)}.`,
      advice: isPython
        ? "Move it to the host in between, or recompute it, as activation checkpointing does. Both cost time."
        : "Copy it to the host and free it in between, or lend its memory to what is allocated then. The copies cost time.",
    };
  },
});
