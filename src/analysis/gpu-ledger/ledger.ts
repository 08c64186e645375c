/** Accounts for all that the driver reports as used on each GPU. */

import { type AllocatorModel, HEAP_SPACES, type HeapSpace } from "../../allocator-model/model.ts";
import type { Selection } from "../selection.ts";
import { type Balance, Books } from "./books.ts";
import { type Card, cards, type ModelledCard } from "./cards.ts";
import { type Block, type Moment, moments } from "./events.ts";
import type { LedgerLine } from "./lines.ts";
import { type Prediction, Predictor } from "./prediction.ts";

export type LedgerPoint = Balance & { timeNs: number; usedBytes: number };

/** The most that a space's blocks asked for, and the most that they really took. */
export interface Consumption {
  requestedBytes: number;
  realBytes: number | null;
  source: "measured" | "modelled" | null;
}

/** A block that was allocated or, with negative `bytes`, freed, and the totals of its space after the call. */
export interface MemoryCall extends Pick<Block, "kind" | "bytes" | "file" | "line"> {
  timeNs: number;
  space: HeapSpace;
  requestedBytes: number;
  realBytes: number | null;
  predictedBytes: number | null;
  /** On the whole card, as the driver last reported. */
  usedBytes: number | null;
}

export interface Ledger extends Card {
  /** When this process held most. Null, with no timeline, where the driver was not sampled, as in an import. */
  peak: { timeNs: number; usedBytes: number; lines: LedgerLine[] } | null;
  /** The fullest and the last moment of each stretch of the run. */
  timeline: LedgerPoint[];
  consumption: Record<HeapSpace, Consumption>;
  model: AllocatorModel | null;
  prediction: Prediction | null;
  calls?: MemoryCall[];
}

export interface LedgerOptions {
  /** The card to predict the run on. */
  allocatorModel?: AllocatorModel;
  everyCall?: boolean;
}

const STRETCHES = 100;

export async function ledgers(selection: Selection, options: LedgerOptions = {}): Promise<Ledger[]> {
  const all: Ledger[] = [];
  for (const card of await cards(selection, options.allocatorModel)) {
    const ledger = account(card, await moments(selection, card), options);
    const isReplayed = (ledger.model ?? ledger.prediction) !== null && ledger.consumption.device.requestedBytes > 0;
    if (ledger.peak !== null || isReplayed) all.push(ledger);
  }
  return all;
}

/** A pool's tensors come and go while the driver's figure stands still. */
function isFuller(point: LedgerPoint, other: LedgerPoint | undefined): boolean {
  if (other === undefined) return true;
  const difference = point.usedBytes - other.usedBytes || point.tensors - other.tensors;
  return (difference || point.allocations - other.allocations) > 0;
}

function realBytes(books: Books, space: HeapSpace): number | null {
  const { requested, replays, usedBytes } = books;
  if (space === "pinned") return replays.pinned ? requested.pinned + replays.pinned.roundingBytes : null;
  return replays.device || usedBytes !== null
    ? requested.device + books.idleStreamPoolBytes + books.roundingBytes
    : null;
}

function account({ hasPinned: _, model, ...card }: ModelledCard, history: Moment[], options: LedgerOptions): Ledger {
  const books = new Books(model);
  const predictor = options.allocatorModel && new Predictor(options.allocatorModel);
  const nothing = (): Consumption => ({ requestedBytes: 0, realBytes: null, source: null });
  const consumption = { device: nothing(), pinned: nothing() };
  const calls: MemoryCall[] = [];
  const stretches = new Map<number, { fullest: LedgerPoint; last: LedgerPoint }>();
  const firstNs = history[0]?.timeNs ?? 0;
  const stretchNs = ((history.at(-1)?.timeNs ?? 0) - firstNs + 1) / STRETCHES;
  let peak: { own: LedgerPoint; usedBytes: number; lines: LedgerLine[] } | undefined;

  for (const moment of history) {
    books.apply(moment);
    const { timeNs } = moment;
    const { usedBytes } = books;
    const balance = books.balance();
    const predicted = predictor?.apply(moment, books, balance);
    for (const space of HEAP_SPACES) {
      const now = { requestedBytes: books.requested[space], realBytes: realBytes(books, space) };
      raise(consumption[space], now, books.replays[space] ? "modelled" : "measured");
      if (!options.everyCall) continue;
      const totals = { timeNs, space, ...now, predictedBytes: predicted?.[space] ?? null, usedBytes };
      for (const change of changes(moment, space)) calls.push({ ...totals, ...change });
    }
    if (usedBytes === null) continue;
    const point = { timeNs, usedBytes, ...balance };
    const own = { ...point, usedBytes: books.ownBytes ?? usedBytes - balance.otherProcesses };
    if (isFuller(own, peak?.own)) peak = { own, usedBytes, lines: books.lines() };
    const stretch = Math.floor((timeNs - firstNs) / stretchNs);
    const fullest = stretches.get(stretch)?.fullest;
    stretches.set(stretch, { fullest: isFuller(point, fullest) ? point : fullest!, last: point });
  }
  return {
    ...card,
    peak: peak ? { timeNs: peak.own.timeNs, usedBytes: peak.usedBytes, lines: peak.lines } : null,
    timeline: [...new Set([...stretches.values()].flatMap(({ fullest, last }) => [fullest, last]))],
    consumption,
    model,
    prediction: predictor?.result() ?? null,
    ...(options.everyCall && { calls }),
  };
}

function raise(most: Consumption, now: Omit<Consumption, "source">, source: Consumption["source"]): void {
  most.requestedBytes = Math.max(most.requestedBytes, now.requestedBytes);
  if (now.realBytes === null) return;
  most.realBytes = Math.max(most.realBytes ?? 0, now.realBytes);
  most.source = source;
}

function changes({ freed, allocated }: Moment, space: HeapSpace): Pick<Block, "kind" | "bytes" | "file" | "line">[] {
  const signed = (blocks: Block[], sign: number) =>
    blocks
      .filter((block) => block.space === space)
      .map(({ kind, bytes, file, line }) => ({ kind, bytes: sign * bytes, file, line }));
  return signed(freed, -1).concat(signed(allocated, 1));
}
