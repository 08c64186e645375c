import { ledgers } from "../../analysis/gpu-ledger/ledger.ts";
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
