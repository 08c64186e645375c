import { Books } from "../../analysis/gpu-ledger/books.ts";
import { cards } from "../../analysis/gpu-ledger/cards.ts";
import { moments } from "../../analysis/gpu-ledger/events.ts";
import { type Ledger, ledgers } from "../../analysis/gpu-ledger/ledger.ts";
import { ledgerNotes } from "../../analysis/gpu-ledger/ledger-words.ts";
import { modelCaveat, modelFacts, modelTables, modelTitle } from "../../analysis/gpu-ledger/model-words.ts";
import type { Selection } from "../../analysis/selection.ts";

/** Each GPU's ledger, and the model of its allocator in words. */
export async function loadLedgers(selection: Selection) {
  return (await ledgers(selection)).map((ledger) => {
    const { model } = ledger;
    const words = model && {
      title: modelTitle(model),
      facts: modelFacts(model),
      caveat: modelCaveat(model),
      tables: modelTables(model),
    };
    return { ...ledger, notes: ledgerNotes(ledger), model: words };
  });
}

export type Balance = Pick<Ledger, "processId" | "device"> & NonNullable<Ledger["peak"]>;

/** Each GPU's ledger at a moment, where its process was alive and the driver had been asked by then. */
export async function loadBalances(selection: Selection, timeNs: number): Promise<Balance[]> {
  const balances: Balance[] = [];
  for (const card of await cards(selection, undefined)) {
    const { processId, device } = card;
    if (selection.processes.find((process) => process.processId === processId)!.endNs < timeNs) continue;
    const books = new Books(card.model);
    for (const moment of await moments(selection, card)) if (moment.timeNs <= timeNs) books.apply(moment);
    if (books.usedBytes !== null)
      balances.push({ processId, device, timeNs, usedBytes: books.usedBytes, lines: books.lines() });
  }
  return balances;
}
