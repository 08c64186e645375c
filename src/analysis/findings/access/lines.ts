/** What the rules on blocks' lives and sizes share: replaying a change to each line, and telling of it. */

import { group, sum } from "d3-array";
import { stored, text, typed } from "../../../profile/typed-sql.ts";
import { allLives, type Life, type Lives } from "../../access/lives.ts";
import type { Relief } from "../../access/replay.ts";
import { plainKernel } from "../../access/wording.ts";
import { places } from "../../gpu/scope.ts";
import { lineNote, PLACE } from "../../place.ts";
import type { Selection } from "../../selection.ts";
import { formatBytes, formatCount, MiB } from "../../units.ts";
import type { Found, Rule } from "../finding.ts";
import type { RuleId } from "../index.ts";

/** The blocks of one line that a rule would change. */
export interface Case {
  selection: Selection;
  lives: Lives;
  blocks: Life[];
  /** The one to tell of: the largest, and of those one that was live at the peak. */
  example: Life;
  /** All the line's blocks that can be judged. */
  all: Life[];
}

export interface LifeRule {
  rule: RuleId;
  /** Of a line's blocks, those that it would change. */
  choose(blocks: Life[], lives: Lives): Life[];
  reliefs(found: Case): Relief[] | Promise<Relief[]>;
  /** Waste is worth a word even where the peak lies elsewhere. */
  isWaste?: boolean;
  tell(found: Case, isPython: boolean): Promise<Pick<Found, "evidence" | "advice">>;
}

const MOST_LINES = 20;

/** Much of what happens to tensors is the framework's doing, so it must matter more. */
const isMaterial = (fall: number, { replay, space }: Lives): boolean =>
  fall >= Math.max(MiB, replay.peakBytes * (space === "pool" ? 0.05 : 0.02));

/** One line of Python may run many operators, each with scratch memory of its own. */
function isHabit(blocks: Life[], all: Life[]): boolean {
  const large = (lives: Life[]): number => lives.filter(({ bytes }) => bytes >= MiB).length;
  return large(blocks) * 2 >= large(all);
}

export const isAtPeak = ({ startNs, endNs }: Life, { replay }: Lives): boolean =>
  startNs <= replay.peakNs && replay.peakNs < endNs;

function casesIn(selection: Selection, lives: Lives, { choose, isWaste }: LifeRule): Case[] {
  const lines = group(lives.judged, ({ lineId }) => lineId);
  const weighed = [...lines.values()].flatMap((all) => {
    const blocks = choose(all, lives);
    if (blocks.length === 0 || (isWaste && lives.space === "pool" && !isHabit(blocks, all))) return [];
    const weight = (life: Life): number => life.bytes * (isAtPeak(life, lives) ? 2 : 1);
    const example = blocks.reduce((a, b) => (weight(b) > weight(a) ? b : a));
    const atPeak = sum(blocks, (life) => (isAtPeak(life, lives) ? life.bytes : 0));
    return { found: { selection, lives, blocks, example, all }, bytes: Math.max(atPeak, example.bytes) };
  });
  const material = weighed.filter(({ bytes }) => bytes >= Math.max(MiB, lives.replay.peakBytes / 100));
  return material
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MOST_LINES)
    .map(({ found }) => found);
}

async function findingOf(rule: LifeRule, found: Case, fall: number): Promise<Found> {
  const { selection, lives, example } = found;
  const line = await selection.database.selectOne(typed`
    SELECT ${{ ...PLACE, kind: text("min(kind)").orNull }} FROM locations WHERE line_id = ${example.lineId}`);
  const { kind, ...place } = line;
  const { evidence, advice } = await rule.tell(found, kind === "python");
  const { peakBytes } = lives.replay;
  const effect =
    fall > 0
      ? `In a replay with this changed, the peak falls from ${formatBytes(peakBytes)} to ${formatBytes(peakBytes - fall)}.`
      : "In a replay with this changed, the peak stays as it is.";
  const told = { evidence: `${evidence} ${effect}`, advice, savingBytes: fall, savingNs: null, estimated: false };
  return { rule: rule.rule, space: lives.space, processId: lives.processId, ...place, ...told };
}

/** One finding for each line, from the GPU and process where the peak would fall most. */
export function ruleOf(rule: LifeRule): Rule {
  return async (selection) => {
    const best = new Map<number, { found: Case; fall: number }>();
    for (const lives of await allLives(selection)) {
      for (const found of casesIn(selection, lives, rule)) {
        const fall = lives.replay.fallWith(await rule.reliefs(found));
        const { lineId } = found.example;
        if ((rule.isWaste || isMaterial(fall, lives)) && fall > (best.get(lineId)?.fall ?? -1))
          best.set(lineId, { found, fall });
      }
    }
    const findings: Found[] = [];
    for (const { found, fall } of best.values()) findings.push(await findingOf(rule, found, fall));
    return findings;
  };
}

/** "A block of 64.0 MiB was", or "3 of its blocks, of up to 64.0 MiB each, were". */
export function blocksWere({ blocks, all }: Case): string {
  const size = formatBytes(blocks.reduce((most, { bytes }) => Math.max(most, bytes), 0));
  if (blocks.length === 1) return all.length === 1 ? `A block of ${size} was` : `One of its blocks, of ${size}, was`;
  const count = formatCount(blocks.length);
  return `${blocks.length === all.length ? `Its ${count}` : `${count} of its`} blocks, of up to ${size} each, were`;
}

const LONGEST_NAME = 60;

export function kernelName(name: string): string {
  const plain = plainKernel(name);
  return plain.length > LONGEST_NAME ? `${plain.slice(0, LONGEST_NAME - 1)}…` : plain;
}

/** Names the work that used the example at a time: "kernel scale (solver.cu:40)". */
export async function useAt({ selection, lives, example }: Case, timeNs: number): Promise<string> {
  const [use] = await selection.database.select(typed`
    SELECT ${{ kind: text(), name: text().orNull, ...stored("frames", "file", "line") }} FROM timed_uses
    LEFT JOIN gpu_kernel_names USING (kernel_id) LEFT JOIN ${places()} ON stack_id = work_stack_id
    WHERE process_id = ${lives.processId} AND block_id = ${example.blockId} AND time_ns = ${timeNs} LIMIT 1`);
  if (use === undefined) return "a kernel";
  const what = use.name === null ? `a ${use.kind}` : `kernel ${kernelName(use.name)}`;
  return what + lineNote(use.file, use.line);
}
