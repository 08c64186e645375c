/** All that changed one card's memory, in the order of time. */

import type { HeapSpace } from "../../allocator-model/model.ts";
import { places } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";
import { MiB } from "../units.ts";
import type { ModelledCard } from "./cards.ts";
import { ownerName } from "./owners.ts";

export interface Block {
  space: HeapSpace | "managed";
  kind: string;
  bytes: number;
  /** The framework that hands it out as tensors, if its pool can be seen into. */
  pool: string | null;
  owner: string;
  /** The blamed line. */
  file: string | null;
  line: number | null;
}

export interface Sample {
  cause: string | null;
  callName: string | null;
  usedBytes: number;
  ownBytes: number | null;
  otherBytes: number | null;
  /** This process's part of the change since the sample before. Null for the first. */
  changeBytes: number | null;
  hasContext: boolean;
}

/** What happened at once, such as in one call. */
export interface Moment {
  timeNs: number;
  freed: Block[];
  allocated: Block[];
  samples: Sample[];
  tensors: { pool: string; bytes: number }[];
  streamPools: { pool: number; bytes: number }[];
}

interface Timed {
  timeNs: number;
  callId: number | null;
}
type SampleRow = Timed & Omit<Sample, "changeBytes">;
type BlockRow = Timed & Block & { endNs: number | null; module: string | null; seen: boolean };

/** A context takes a few MiB that the driver charges to no process. */
const UNCHARGED_BYTES = 16 * MiB;

/** The process's own figure holds while others allocate too, but only the card's has a context's whole cost. */
function ownChange(before: SampleRow, after: SampleRow): number {
  const change = after.usedBytes - before.usedBytes;
  // The driver does not list a process that has no context.
  const ownBefore = before.ownBytes ?? (before.hasContext ? null : 0);
  if (ownBefore === null || after.ownBytes === null) return change;
  const own = after.ownBytes - ownBefore;
  const isCalm = after.otherBytes === before.otherBytes && Math.abs(change - own) <= UNCHARGED_BYTES;
  return after.cause === "context" && isCalm ? change : own;
}

/**
 * The times of the samples that show each of `blocks` being made and freed. Between a block's own time and its sample's
 * the books do not balance. The sample is the next with the call's id, unless a block with that id comes first: CUPTI
 * can give one id to many calls.
 */
function sampledAt(samples: string): string {
  const next = (mark: string): string => `min(if(mark = '${mark}', time_ns, NULL)) OVER later`;
  return `(
    SELECT allocation_id, min(sample_ns) FILTER (mark = 'made') AS made_ns, min(sample_ns) FILTER (mark = 'freed') AS freed_ns
    FROM (
      SELECT *, ${next("sample")} AS sample_ns
      FROM (
        SELECT allocation_id, call_id, start_ns AS time_ns, 'made' AS mark FROM blocks
        UNION ALL SELECT allocation_id, free_call_id, end_ns, 'freed' FROM blocks
        UNION ALL SELECT NULL, call_id, time_ns, 'sample' FROM ${samples})
      SEMI JOIN ${samples} USING (call_id)
      WINDOW later AS (PARTITION BY call_id ORDER BY time_ns DESC, mark DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      QUALIFY coalesce(sample_ns < ${next("made")}, true))
    GROUP BY allocation_id)`;
}

async function load({ database }: Selection, { processId, device, hasPinned }: ModelledCard) {
  const here = `process_id = ${processId} AND device = ${device}`;
  const timed = `time_ns AS "timeNs", call_id AS "callId"`;
  return {
    samples: await database.rows<SampleRow>(`
      SELECT ${timed}, cause, call_name AS "callName", used_bytes AS "usedBytes", own_bytes AS "ownBytes",
        other_bytes AS "otherBytes",
        EXISTS (FROM gpu_contexts WHERE ${here} AND start_ns <= time_ns AND coalesce(end_ns > time_ns, true)) AS "hasContext"
      FROM gpu_usage WHERE ${here} ORDER BY time_ns`),
    blocks: database.stream<BlockRow>(`
      WITH blocks AS (FROM gpu_allocations WHERE process_id = ${processId} AND if(space = 'pinned', ${hasPinned}, device = ${device}))
      SELECT coalesce(made_ns, a.start_ns) AS "timeNs", call_id AS "callId", coalesce(freed_ns, a.end_ns) AS "endNs", space,
        a.kind, a.bytes, s.owner AS pool, module, file, line,
        coalesce(s.owner IN (SELECT owner FROM pools WHERE ${here} AND peak_bytes IS NOT NULL), false) AS seen
      FROM blocks a LEFT JOIN ${sampledAt(`(FROM gpu_usage WHERE ${here})`)} USING (allocation_id)
      LEFT JOIN (FROM pool_segments WHERE ${here}) s USING (allocation_id)
      LEFT JOIN (SELECT stack_id, module FROM ${places("caller")}) USING (stack_id)
      LEFT JOIN (SELECT stack_id, file, line FROM ${places()}) USING (stack_id)
      ORDER BY a.start_ns, allocation_id`),
    tensors: await database.rows<{ timeNs: number; pool: string; bytes: number }>(`
      SELECT time_ns AS "timeNs", owner AS pool, used_bytes AS bytes FROM pool_levels
      WHERE ${here} AND used_bytes IS NOT NULL ORDER BY time_ns`),
    streamPools: await database.rows<Timed & { pool: number; bytes: number }>(`
      SELECT ${timed}, pool, if(change = 'destroy', 0, reserved_bytes) AS bytes FROM gpu_pool_levels
      WHERE ${here} ORDER BY time_ns`),
  };
}

export async function moments(selection: Selection, card: ModelledCard): Promise<Moment[]> {
  const { samples, blocks, tensors, streamPools } = await load(selection, card);
  const byTime = new Map<number, Moment>();
  const at = (timeNs: number): Moment => {
    if (!byTime.has(timeNs)) {
      byTime.set(timeNs, { timeNs, freed: [], allocated: [], samples: [], tensors: [], streamPools: [] });
    }
    return byTime.get(timeNs)!;
  };

  for (const [index, row] of samples.entries()) {
    const changeBytes = index > 0 ? ownChange(samples[index - 1]!, row) : null;
    at(row.timeNs).samples.push(Object.assign(row, { changeBytes }));
  }
  const owners = new Map<string, string>();
  const blockTimes = new Map<number | null, number>();
  for await (const rows of blocks) {
    for (const { timeNs, callId, endNs, space, kind, bytes, pool, seen, module, file, line } of rows) {
      const key = `${pool} ${module}`;
      if (!owners.has(key)) owners.set(key, ownerName(pool, module, selection.options));
      const block = { space, kind, bytes, pool: seen ? pool : null, owner: owners.get(key)!, file, line };
      at(timeNs).allocated.push(block);
      if (kind === "stream-ordered") blockTimes.set(callId, timeNs);
      if (endNs !== null) at(Math.max(endNs, timeNs + 1)).freed.push(block);
    }
  }
  for (const level of tensors) at(level.timeNs).tensors.push(level);
  for (const level of streamPools) {
    at((level.callId !== null && blockTimes.get(level.callId)) || level.timeNs).streamPools.push(level);
  }
  return [...byTime.values()].sort((a, b) => a.timeNs - b.timeNs);
}
