import type { AllocatorModel } from "../../allocator-model/model.ts";
import { parseModel } from "../../allocator-model/parse.ts";
import { savedModel } from "../../allocator-model/store.ts";
import { PER_GPU_SPACES } from "../../profile/spaces.ts";
import { sqlList } from "../../profile/sql.ts";
import { flag, number, type Result, text, typed } from "../../profile/typed-sql.ts";
import { inScope, OF_PROCESS } from "../gpu/scope.ts";
import type { Selection } from "../selection.ts";

/** Each takes a replay. */
const MOST_CARDS = 64;

export interface ModelledCard extends Card {
  model: AllocatorModel | null;
  /** Pinned memory belongs to no GPU, so it goes with one card of each process. */
  hasPinned: boolean;
  /** The process failed, was killed or is still running, so a whole run may need more. */
  isUnfinished: boolean;
}

/** A GPU, as one process saw it. */
const CARD = {
  ...OF_PROCESS,
  device: number(),
  // An imported file may not describe its GPUs.
  name: text("coalesce(d.name, '')"),
  driver: text().orNull,
  totalBytes: number("coalesce(total_bytes, 0)"),
  storedModel: text("allocator_model").orNull,
  isUnfinished: flag(`coalesce(exit_code <> 0, ending IN ('signal', 'running') OR process_id IN (
        SELECT process_id FROM sites WHERE failed_count > 0 AND space IN ${sqlList(PER_GPU_SPACES)}))`),
};
export type Card = Omit<Result<typeof CARD>, "storedModel" | "isUnfinished">;

/** Each GPU once, through the process that held most on it, the fullest first. */
export async function cards(selection: Selection, given?: AllocatorModel): Promise<ModelledCard[]> {
  if (!selection.profile.mayHave("devices")) return [];
  const rows = await selection.database.select(typed`
    SELECT ${CARD} FROM ${inScope(selection, "devices")} d JOIN selected_processes USING (process_id)
    LEFT JOIN gpu_drivers USING (process_id, device)
    LEFT JOIN (SELECT process_id, device, peak_bytes FROM peaks WHERE space = 'device') USING (process_id, device)
    QUALIFY row_number() OVER (PARTITION BY host, uuid, if(uuid = '', device, 0) ORDER BY peak_bytes DESC NULLS LAST, pid) = 1
    ORDER BY peak_bytes DESC NULLS LAST, host, pid, device LIMIT ${MOST_CARDS}`);
  return rows.map(({ storedModel, ...card }, index) => ({
    ...card,
    model: modelOf(card, storedModel, given) ?? null,
    hasPinned: rows.findIndex(({ processId }) => processId === card.processId) === index,
  }));
}

function modelOf({ name, driver }: Card, stored: string | null, given?: AllocatorModel): AllocatorModel | undefined {
  if (given?.card === name && given.driver === driver) return given;
  if (stored !== null) return parseModel(stored, "the allocator model in the profile");
  return driver === null ? undefined : savedModel(name, driver);
}
