import { BLOCK_HISTORY, hasAllBlocks } from "../../analysis/block-history.ts";
import { CardState } from "../../analysis/gpu-ledger/card-state.ts";
import { cards } from "../../analysis/gpu-ledger/cards.ts";
import { forEachMoment } from "../../analysis/gpu-ledger/events.ts";
import { type Ledger, ledgers } from "../../analysis/gpu-ledger/ledger.ts";
import { ledgerNotes } from "../../analysis/gpu-ledger/ledger-words.ts";
import { modelCaveat, modelFacts, modelTables, modelTitle } from "../../analysis/gpu-ledger/model-words.ts";
import type { Selection } from "../../analysis/selection.ts";
import { number, numbers, type Result, text, typed } from "../../profile/typed-sql.ts";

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

const POOL_LEVEL = {
  ...numbers(["processId", "device"]),
  pool: text("owner"),
  bytes: number("sum(bytes - freed_bytes)"),
};
type PoolLevel = Result<typeof POOL_LEVEL>;

function poolLevelsAt({ database }: Selection, timeNs: number): Promise<PoolLevel[]> {
  return database.select(typed`
    SELECT ${POOL_LEVEL} FROM ${BLOCK_HISTORY} JOIN pool_sites USING (process_id, site)
    WHERE space = 'pool' AND time_ns <= ${Math.round(timeNs)} GROUP BY ALL`);
}

/** Each GPU's ledger at a moment, where its process was alive and the driver had been asked by then. */
export async function loadBalances(selection: Selection, timeNs: number): Promise<Balance[]> {
  const balances: Balance[] = [];
  // A pool's own levels leave out what changed little or briefly.
  const levels = (await hasAllBlocks(selection, "pool")) ? await poolLevelsAt(selection, timeNs) : [];
  for (const card of await cards(selection, undefined)) {
    const { processId, device } = card;
    if (selection.processes.find((process) => process.processId === processId)!.endNs < timeNs) continue;
    const state = new CardState(card.model);
    await forEachMoment(selection, card, (moment) => moment.timeNs <= timeNs && state.apply(moment));
    const tensors = levels.filter((level) => level.processId === processId && level.device === device);
    state.apply({ timeNs, tensors, freed: [], allocated: [], samples: [], streamPools: [] });
    if (state.usedBytes !== null)
      balances.push({ processId, device, timeNs, usedBytes: state.usedBytes, lines: state.lines() });
  }
  return balances;
}
