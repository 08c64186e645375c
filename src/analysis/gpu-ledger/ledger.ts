/** Accounts for all that the driver reports as used on each GPU. */

import { type AllocatorModel, HEAP_SPACES, type HeapSpace } from "../../allocator-model/model.ts";
import { UserError } from "../../errors.ts";
import type { Selection } from "../selection.ts";
import { CardState } from "./card-state.ts";
import { type Card, cards, type ModelledCard } from "./cards.ts";
import { type Block, forEachMoment, type Moment, span } from "./events.ts";
import type { LedgerLine } from "./lines.ts";
import { Peaks } from "./peaks.ts";
import { type Prediction, Predictor } from "./prediction.ts";
import { type LedgerPoint, Timeline } from "./timeline.ts";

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

export async function ledgers(selection: Selection, options: LedgerOptions = {}): Promise<Ledger[]> {
  const all: Ledger[] = [];
  for (const card of await cards(selection, options.allocatorModel)) {
    const ledger = await account(selection, card, options);
    const isReplayed = (ledger.model ?? ledger.prediction) !== null && ledger.consumption.device.requestedBytes > 0;
    if (ledger.peak !== null || isReplayed) all.push(ledger);
  }
  if (options.allocatorModel && all.length === 0) {
    throw new UserError(
      "--allocator-model has nothing to replay, since no GPU memory was recorded; use `run --trace cuda`",
    );
  }
  return all;
}

function realBytes(state: CardState, space: HeapSpace): number | null {
  const { requested, replays, usedBytes } = state;
  if (space === "pinned") return replays.pinned ? requested.pinned + replays.pinned.roundingBytes : null;
  return replays.device || usedBytes !== null
    ? requested.device + state.idleStreamPoolBytes + state.roundingBytes
    : null;
}

async function account(selection: Selection, modelled: ModelledCard, options: LedgerOptions): Promise<Ledger> {
  const { hasPinned: _, isUnfinished, model, ...card } = modelled;
  const state = new CardState(model);
  const predictor = options.allocatorModel && new Predictor(options.allocatorModel);
  const nothing = (): Consumption => ({ requestedBytes: 0, realBytes: null, source: null });
  const consumption = { device: nothing(), pinned: nothing() };
  const calls: MemoryCall[] = [];
  const { fromNs, untilNs } = await span(selection, modelled);
  const timeline = new Timeline(fromNs, untilNs);
  const peaks = new Peaks();

  await forEachMoment(selection, modelled, (moment) => {
    state.apply(moment);
    const { timeNs } = moment;
    const { usedBytes } = state;
    const balance = state.balance();
    const predicted = predictor?.apply(moment, state, balance);
    for (const space of HEAP_SPACES) {
      const now = { requestedBytes: state.requested[space], realBytes: realBytes(state, space) };
      raise(consumption[space], now, state.replays[space] ? "modelled" : "measured");
      if (!options.everyCall) continue;
      const totals = { timeNs, space, ...now, predictedBytes: predicted?.[space] ?? null, usedBytes };
      for (const change of changes(moment, space)) calls.push({ ...totals, ...change });
    }
    if (usedBytes === null) return;
    const held = {
      point: Object.assign(balance, { timeNs, usedBytes }),
      ownBytes: state.ownBytes ?? usedBytes - balance.otherProcesses,
    };
    timeline.add(held);
    peaks.add(held, () => state.lines());
  });
  const peak = peaks.chosen();
  return {
    ...card,
    peak: peak ? { timeNs: peak.point.timeNs, usedBytes: peak.point.usedBytes, lines: peak.lines } : null,
    timeline: timeline.points(peak?.point),
    consumption,
    model,
    prediction: predictor?.result(isUnfinished) ?? null,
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
