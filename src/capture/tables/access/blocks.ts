import { bisectLeft, sum } from "d3-array";
import type { Row, RowSink } from "../../../profile/schema.ts";
import { SECTOR_BYTES } from "../../../profile/tables/access.ts";
import type { CaptureRecord } from "../../capture-file.ts";
import { deviceOf } from "../cuda/process.ts";
import { type AccessProcess, trafficOf } from "./process.ts";
import { warnOfEarlyEnd } from "./warnings.ts";
import type { Work } from "./work.ts";

type Block = CaptureRecord<"AccessBlock">;
type Stretch = Pick<Row<"access_heat">, "start_byte" | "bytes" | "touched_bytes">;

/** The collector's parts of a block are counted from a multiple of this. */
const WORD_BYTES = 1024;

/** Adds blocks, what was touched of them, and their uses. */
export function addBlockRows(process: AccessProcess, work: Map<number, Work>, sink: RowSink): void {
  const { capture, id: process_id, timeOf } = process.context;
  const blocks = capture.byRef("AccessBlock");
  const uses = addUses(process, blocks, work, sink);
  const isUnseenIn = unseenTimes(process, work);
  const isCutShort = cutShortTest(process, work);
  let hasCutShort = false;
  for (const block of blocks.values()) {
    const { ref: block_id, space, kind, bytes } = block;
    const [start_ns, end_ns] = [timeOf(block.start), process.timeOrNull(block.end)];
    const stretches = touchedStretches(block);
    for (const stretch of stretches) sink.add("access_heat", { process_id, block_id, ...stretch });
    const used = uses.get(block_id);
    const doubt =
      doubtOf(block) ??
      (isUnseenIn(start_ns, end_ns ?? Infinity) ? "unmeasured" : isCutShort(block, end_ns) ? "cut-short" : null);
    hasCutShort ||= doubt === "cut-short";
    sink.add("access_blocks", {
      process_id,
      block_id,
      space,
      device: deviceOf(block.device),
      kind,
      stack_id: process.stackOf(block),
      address: block.address || null,
      bytes,
      start_ns,
      end_ns,
      touched_bytes: sum(stretches, (stretch) => stretch.touched_bytes),
      needed_bytes: sum(stretches, (stretch) => stretch.bytes),
      use_count: used?.count ?? 0,
      first_use_ns: used?.firstNs ?? null,
      last_use_ns: used?.lastNs ?? null,
      doubt,
    });
  }
  if (hasCutShort) warnOfEarlyEnd(process);
}

interface Uses {
  count: number;
  firstNs: number;
  lastNs: number;
}

function addUses(process: AccessProcess, blocks: Map<number, Block>, work: Map<number, Work>, sink: RowSink) {
  const uses = new Map<number, Uses>();
  for (const use of process.context.capture.all("AccessUse")) {
    const timeNs = work.get(use.work)?.start_ns;
    if (timeNs === undefined) continue;
    const block = blocks.get(use.block);
    sink.add("access_uses", {
      process_id: process.context.id,
      work_id: use.work,
      block_id: block?.ref ?? null,
      // Kernels that run side by side count again the sectors that they take from each other.
      distinct_bytes: Math.min(use.distinctBytes, block?.bytes ?? 0),
      ...trafficOf(use),
    });
    const { count, firstNs, lastNs } = uses.get(use.block) ?? { count: 0, firstNs: timeNs, lastNs: timeNs };
    uses.set(use.block, { count: count + 1, firstNs: Math.min(firstNs, timeNs), lastNs: Math.max(lastNs, timeNs) });
  }
  return uses;
}

function doubtOf(block: Block): string | null {
  if (block.isSegment) return "segment";
  if (block.address === 0) return "array";
  if (block.space === "pinned" || block.space === "managed") return "host";
  if (block.isShared) return "shared";
  if (block.isCaptured) return "captured";
  return block.isUndercounted || block.isUnread ? "undercounted" : null;
}

/** Whether work whose accesses were not all seen may have run between two times. It may have touched any block. */
function unseenTimes(process: AccessProcess, work: Map<number, Work>): (fromNs: number, untilNs: number) => boolean {
  const unseen = [...work.values()].filter((each) => each.unseen !== null).sort((a, b) => a.start_ns - b.start_ns);
  const starts = unseen.map(({ start_ns }) => start_ns);
  let latest = -Infinity;
  const ends = unseen.map(({ unseen: cause, start_ns, end_ns }) => {
    latest = Math.max(latest, cause === "unfinished" || cause === "outlasted" ? (end_ns ?? Infinity) : start_ns);
    return latest;
  });
  const fullNs = process.timeOrNull(process.recording.fullTime);
  return (fromNs, untilNs) =>
    (fullNs !== null && untilNs >= fullNs) || (ends[bisectLeft(starts, untilNs) - 1] ?? -Infinity) >= fromNs;
}

/**
 * Whether a block might have had more uses, had the program not failed, been killed or been read while it ran. An
 * exception frees blocks on its way out, and so does Python before it dies of Ctrl-C.
 */
function cutShortTest(
  { context }: AccessProcess,
  work: Map<number, Work>,
): (block: Block, endNs: number | null) => boolean {
  const { ending, exitCode } = context.capture.first("Process")!;
  if (ending === "exec" || (ending === "exit" && exitCode === 0)) return () => false;
  const lastWorkNs = [...work.values()].reduce((last, { start_ns }) => Math.max(last, start_ns), -Infinity);
  return ({ space }, endNs) => endNs === null || (endNs > lastWorkNs && (ending === "exit" || space === "pool"));
}

/** Cut to the first and last sector that was touched. Neighbours that were touched throughout are joined. */
function touchedStretches({ address, bytes, touchedFrom, touchedUntil, partBytes, heat }: Block): Stretch[] {
  const origin = -(address % WORD_BYTES);
  const [first, last] = [Math.max(touchedFrom - address, 0), Math.min(touchedUntil - address, bytes)];
  const stretches: Stretch[] = [];
  for (const [part, sectors] of heat.entries()) {
    const start_byte = Math.max(origin + part * partBytes, first);
    const length = Math.min(origin + (part + 1) * partBytes, last) - start_byte;
    if (sectors === 0 || length <= 0) continue;
    const touched_bytes = Math.min(sectors * SECTOR_BYTES, length);
    const before = stretches.at(-1);
    if (before && touched_bytes === length && before.start_byte + before.touched_bytes === start_byte) {
      before.bytes += length;
      before.touched_bytes += length;
    } else stretches.push({ start_byte, bytes: length, touched_bytes });
  }
  return stretches;
}
