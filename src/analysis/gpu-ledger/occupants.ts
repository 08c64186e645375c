/** Who held a card's memory at one moment, such as when a call failed. */

import { number, typed } from "../../profile/typed-sql.ts";
import type { Selection } from "../selection.ts";
import { CardState } from "./card-state.ts";
import { forEachMoment } from "./events.ts";
import { bytesOf, type LedgerLine } from "./lines.ts";

export interface CardMoment {
  processId: number;
  device: number;
  timeNs: number;
}

export interface Occupants {
  usedBytes: number;
  totalBytes: number;
  otherBytes: number;
  /** The part of `otherBytes` that is the profile's other processes'. */
  siblingBytes: number;
  /** This process's lines, the largest first. */
  ownLines: LedgerLine[];
}

/** The card is found by its UUID, since each process may number it differently. */
const siblingBytes = ({ processId, device, timeNs }: CardMoment): string => `(
  WITH cards AS (FROM devices JOIN processes USING (process_id))
  SELECT coalesce(sum(bytes), 0) FROM (
    SELECT arg_max(own_bytes, time_ns) AS bytes FROM gpu_usage JOIN cards USING (process_id, device)
    SEMI JOIN (FROM cards WHERE process_id = ${processId} AND device = ${device}) this USING (host, uuid)
    WHERE process_id <> ${processId} AND time_ns <= ${timeNs} AND end_ns >= ${timeNs} GROUP BY process_id))`;

/** Undefined where the driver was not sampled. */
export async function occupantsAt(selection: Selection, moment: CardMoment): Promise<Occupants | undefined> {
  const { processId, device, timeNs } = moment;
  const state = new CardState(null);
  await forEachMoment(selection, { processId, device, hasPinned: false }, (each) => {
    if (each.timeNs <= timeNs) state.apply(each);
  });
  const { usedBytes } = state;
  const sizes = await selection.database.selectOne(
    typed`SELECT ${{
      totalBytes: number(
        `(SELECT max(total_bytes) FROM devices WHERE process_id = ${processId} AND device = ${device})`,
      ).orNull,
      siblingBytes: number(siblingBytes(moment)),
    }}`,
  );
  if (usedBytes === null || !sizes.totalBytes) return undefined;
  const lines = state.lines();
  const own = lines.filter(({ kind, bytes }) => kind !== "otherProcesses" && bytes > 0);
  // The driver may not tell whose a rise is, but a process without a context holds nothing.
  const holdsNothing = own.every(({ kind }) => kind === "unexplained") && !state.ownBytes;
  const otherBytes = holdsNothing ? usedBytes : bytesOf(lines, "otherProcesses");
  return {
    usedBytes,
    totalBytes: sizes.totalBytes,
    otherBytes,
    siblingBytes: Math.min(sizes.siblingBytes, otherBytes),
    ownLines: holdsNothing ? [] : own.sort((a, b) => b.bytes - a.bytes),
  };
}
