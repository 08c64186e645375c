import { bisector } from "d3-array";
import { flag, number, numbers, type Result, typed } from "../../profile/typed-sql.ts";
import { perSelection } from "../per-selection.ts";
import { loadTouches } from "./touches.ts";

interface Piece {
  from: number;
  to: number;
  write: Touch;
}

/** Forgetting a piece can only hide a dead write. */
const MOST_PIECES = 4096;

const byEnd = bisector((piece: Piece) => piece.to);

/** The bytes that later writes replace before anything reads them, as the touches of a group are taken last to first. */
export class Overwritten {
  private readonly pieces: Piece[] = [];

  /** If it is a write of which nothing is ever read, returns the write that replaces its first byte. */
  take(touch: Touch): Touch | undefined {
    const { pieces } = this;
    const { from, to, writes } = touch;
    const first = byEnd.right(this.pieces, from);
    let end = first;
    while (end < pieces.length && pieces[end]!.from < to) end++;
    const met = pieces.slice(first, end);
    const kept = [
      met[0] && { ...met[0], to: from },
      writes && pieces.length < MOST_PIECES && { from, to, write: touch },
      met[0] && { ...met.at(-1)!, from: to },
    ];
    pieces.splice(first, met.length, ...kept.filter((piece): piece is Piece => !!piece && piece.from < piece.to));
    return writes && covers(met, touch) ? met[0]!.write : undefined;
  }
}

function covers(pieces: Piece[], touch: Touch): boolean {
  let reached = touch.from;
  for (const { from, to, write } of pieces) {
    const follows = write.lull !== null && write.lull === touch.lull && write.startNs >= touch.endNs;
    if (from > reached || !follows || (write.rows !== null && write.rows !== touch.rows)) return false;
    reached = to;
  }
  return pieces.length > 0 && reached >= touch.to;
}

/** One side of a move, on the GPU. Those of a `group` are in one block, with nothing unseen and no kernel between them. */
const TOUCH = {
  ...numbers(["processId", "id"]),
  group: number("(hash(process_id, kernels, blind, block) >> 12)::BIGINT"),
  writes: flag(),
  from: number("address"),
  to: number("address + extent"),
  ...numbers(["startNs", "endNs"]),
  /** Null unless it is certain that no kernel ran beside it. */
  lull: number("(lull >> 12)::BIGINT").orNull,
  /** Null if it has no gaps. Otherwise equal only for touches of the same bytes. */
  rows: number(
    "if(extent = bytes, NULL, hash(address, extent, bytes, width_bytes, if(depth > 1, id, 0)) >> 12)::BIGINT",
  ).orNull,
};
export type Touch = Result<typeof TOUCH>;

const TOUCHES = typed`
  SELECT ${TOUCH} FROM gpu_touches JOIN gpu_moves USING (process_id, id)
  QUALIFY count(lull) FILTER (writes) OVER (PARTITION BY "group") > 1 ORDER BY "group", touch DESC`;

const COLUMNS = { process_id: "long", id: "long", eraser_id: "long" } as const;

/** Fills `gpu_overwrites`: each row of `gpu_moves` whose bytes were all replaced unread, and the one that replaced its first. */
export const loadOverwrites = perSelection(async (selection) => {
  const { database } = selection;
  await loadTouches(selection);
  const dead: [Touch, Touch][] = [];
  let group: number | undefined;
  let overwritten = new Overwritten();
  for await (const touches of database.stream(TOUCHES)) {
    for (const touch of touches) {
      if (touch.group !== group) [group, overwritten] = [touch.group, new Overwritten()];
      const eraser = overwritten.take(touch);
      if (eraser) dead.push([touch, eraser]);
    }
  }
  const table = await database.createTable("gpu_overwrites", COLUMNS, "temporary");
  for (const [{ processId, id }, eraser] of dead) table.add({ process_id: processId, id, eraser_id: eraser.id });
  table.close();
});
