/** All that changed one card's memory, in the order of time. */

import type { HeapSpace } from "../../allocator-model/model.ts";
import { liveAt } from "../../profile/sql.ts";
import { flag, number, type Query, text, typed } from "../../profile/typed-sql.ts";
import { byCallId, places } from "../gpu/scope.ts";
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

type CardKey = Pick<ModelledCard, "processId" | "device" | "hasPinned">;
type Reading = Omit<Sample, "changeBytes">;

const EVENTS = ["freed", "allocated", "sample", "tensors", "streamPool"] as const;
const event = (name: (typeof EVENTS)[number]): string => `${EVENTS.indexOf(name)} AS event`;

/** A context takes a few MiB that the driver charges to no process. */
const UNCHARGED_BYTES = 16 * MiB;

/** The process's own figure holds while others allocate too, but only the card's has a context's whole cost. */
function ownChange(before: Reading, after: Reading): number {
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
 * the ledger does not balance. The sample is the next with the call's id, unless a block with that id comes first: CUPTI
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

const onCard = ({ processId, device }: CardKey): string => `process_id = ${processId} AND device = ${device}`;

/** Blocks of one `origin` differ only in their size and times. */
function blocksOn(card: CardKey): string {
  const { processId, device, hasPinned } = card;
  return `(
    SELECT *, (hash(space, kind, pool, stack_id) >> 12)::DOUBLE AS origin
    FROM (FROM gpu_allocations WHERE process_id = ${processId} AND if(space = 'pinned', ${hasPinned}, device = ${device}))
    LEFT JOIN (SELECT allocation_id, owner AS pool FROM pool_segments WHERE ${onCard(card)}) USING (allocation_id))`;
}

async function origins({ database, options }: Selection, card: CardKey): Promise<Map<number, Omit<Block, "bytes">>> {
  const columns = {
    origin: number(),
    space: text<HeapSpace | "managed">(),
    kind: text("coalesce(kind, '')"),
    pool: text().orNull,
    module: text().orNull,
    file: text().orNull,
    line: number().orNull,
    seen: flag(`coalesce(pool IN (SELECT owner FROM pools WHERE ${onCard(card)} AND peak_bytes IS NOT NULL), false)`),
  };
  const rows = await database.select(typed`
    SELECT ${columns} FROM (SELECT DISTINCT origin, space, kind, pool, stack_id FROM ${blocksOn(card)})
    LEFT JOIN (SELECT stack_id, module FROM ${places("caller")}) USING (stack_id)
    LEFT JOIN (SELECT stack_id, file, line FROM ${places()}) USING (stack_id)`);
  return new Map(
    rows.map(({ origin, space, kind, pool, seen, module, file, line }) => [
      origin,
      { space, kind, pool: seen ? pool : null, owner: ownerName(pool, module, options), file, line },
    ]),
  );
}

/** Each event has only the fields that it needs. `id` is a block's or a stream-ordered pool's. */
const EVENT = {
  timeNs: number("at_ns::DOUBLE"),
  event: number(),
  id: number("id::DOUBLE").orNull,
  bytes: number("bytes::DOUBLE").orNull,
  origin: number().orNull,
  pool: text().orNull,
  cause: text().orNull,
  callName: text().orNull,
  ownBytes: number("own_bytes::DOUBLE").orNull,
  otherBytes: number("other_bytes::DOUBLE").orNull,
  hasContext: flag().orNull,
};

/** Events of one time and kind keep the order of `own_ns` and `turn`. */
function eventsOn(card: CardKey): Query<typeof EVENT> {
  const here = onCard(card);
  const inTurn = "time_ns AS own_ns, row_number() OVER () AS turn";
  const ofBlock = "start_ns AS own_ns, allocation_id AS turn, allocation_id AS id";
  return typed`
    WITH blocks AS MATERIALIZED ${blocksOn(card)}, timed AS MATERIALIZED (
      SELECT *, coalesce(made_ns, start_ns) AS from_ns, greatest(coalesce(freed_ns, end_ns), from_ns + 1) AS until_ns
      FROM blocks LEFT JOIN ${sampledAt(`(FROM gpu_usage WHERE ${here})`)} USING (allocation_id))
    SELECT ${EVENT} FROM (
      SELECT from_ns AS at_ns, ${event("allocated")}, ${ofBlock}, bytes, origin FROM timed
      UNION ALL BY NAME
      SELECT until_ns AS at_ns, ${event("freed")}, ${ofBlock} FROM timed WHERE end_ns IS NOT NULL
      UNION ALL BY NAME
      SELECT time_ns AS at_ns, ${event("sample")}, used_bytes AS bytes, cause, call_name, own_bytes, other_bytes,
        EXISTS (FROM gpu_contexts WHERE ${here} AND ${liveAt("time_ns")}) AS has_context
      FROM gpu_usage WHERE ${here}
      UNION ALL BY NAME
      SELECT time_ns AS at_ns, ${event("tensors")}, ${inTurn}, owner AS pool, used_bytes AS bytes
      FROM pool_levels WHERE ${here} AND used_bytes IS NOT NULL
      UNION ALL BY NAME
      SELECT coalesce(from_ns, own_ns) AS at_ns, ${event("streamPool")}, own_ns, turn, id, bytes
      FROM (
        SELECT call_id, ${inTurn}, pool AS id, if(change = 'destroy', 0, reserved_bytes) AS bytes
        FROM gpu_pool_levels WHERE ${here})
      LEFT JOIN (SELECT call_id, from_ns FROM ${byCallId("timed")} WHERE kind = 'stream-ordered') USING (call_id))
    ORDER BY at_ns, event, own_ns, turn`;
}

/** When the card's memory first and last changed. */
export function span({ database }: Selection, card: CardKey): Promise<{ fromNs: number; untilNs: number }> {
  const others = ["gpu_usage", "pool_levels", "gpu_pool_levels"].map(
    (table) => `UNION ALL SELECT time_ns FROM ${table} WHERE ${onCard(card)}`,
  );
  const columns = { fromNs: number("coalesce(min(ns), 0)"), untilNs: number("coalesce(max(ns), 0)") };
  return database.selectOne(typed`
    SELECT ${columns} FROM (SELECT unnest([start_ns, end_ns]) AS ns FROM ${blocksOn(card)} ${others.join(" ")})`);
}

/** Calls `visit` for each moment in turn. There may be millions, so only the live blocks are kept. */
export async function forEachMoment(
  selection: Selection,
  card: CardKey,
  visit: (moment: Moment) => void,
): Promise<void> {
  const byOrigin = await origins(selection, card);
  const live = new Map<number, Block>();
  let moment: Moment | undefined;
  let before: Reading | undefined;
  for await (const rows of selection.database.stream(eventsOn(card))) {
    for (const row of rows) {
      const [timeNs, id, bytes] = [row.timeNs, row.id!, row.bytes!];
      if (moment?.timeNs !== timeNs) {
        if (moment) visit(moment);
        moment = { timeNs, freed: [], allocated: [], samples: [], tensors: [], streamPools: [] };
      }
      switch (EVENTS[row.event]) {
        case "allocated": {
          const { space, kind, pool, owner, file, line } = byOrigin.get(row.origin!)!;
          const block = { space, kind, bytes, pool, owner, file, line };
          live.set(id, block);
          moment.allocated.push(block);
          break;
        }
        case "freed": {
          const block = live.get(id);
          if (block) moment.freed.push(block);
          live.delete(id);
          break;
        }
        case "sample": {
          const { cause, callName, ownBytes, otherBytes } = row;
          const sample: Sample = {
            cause,
            callName,
            usedBytes: bytes,
            ownBytes,
            otherBytes,
            hasContext: row.hasContext!,
            changeBytes: null,
          };
          if (before) sample.changeBytes = ownChange(before, sample);
          before = sample;
          moment.samples.push(sample);
          break;
        }
        case "tensors":
          moment.tensors.push({ pool: row.pool!, bytes });
          break;
        default:
          moment.streamPools.push({ pool: id, bytes });
      }
    }
  }
  if (moment) visit(moment);
}
