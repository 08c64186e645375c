/** The tensors at a moment that only piled up: autograd graphs that nothing needs, and results that a loop gathers. */
import { max } from "d3-array";
import { number } from "../../../profile/typed-sql.ts";
import { mainHolder } from "../../host/holders.ts";
import { bytesOf, largestGroups, type PoolMoment, type Tensor } from "../../pools/tensors.ts";
import type { Selection } from "../../selection.ts";
import { MiB } from "../../units.ts";

export const LEAST_PASSES = 4;

export interface PileUp {
  /** Graphs of an evaluation, graphs of earlier training steps, or results. */
  kind: "evaluation" | "steps" | "results";
  tensors: Tensor[];
  /** The line that made most of them. */
  blamed: Tensor;
  /** The steps, or the calls of a model, that they come from. */
  rounds: number;
  /** What would not be needed at that moment. */
  savingBytes: number;
}

const distinct = (values: unknown[]): number => new Set(values).size;

/** A loss is a module too, so the calls are counted at the line and module that hold most. */
export const callsOf = (tensors: Tensor[]): Set<number | null> =>
  new Set(
    largestGroups(tensors, ({ lineId, modulePath, moduleClass }) => `${lineId} ${modulePath} ${moduleClass}`)[0]?.map(
      ({ pass }) => pass,
    ),
  );
export const passesOf = (tensors: Tensor[]): number => callsOf(tensors).size;

/** Without a graph, an operator still needs its argument and its result. */
const workingBytes = (graph: Tensor[]): number =>
  bytesOf(largestGroups(graph, ({ pass }) => pass)[0]?.slice(0, 2) ?? []);

function pileUp(kind: PileUp["kind"], tensors: Tensor[], rounds: number, savingBytes: number): PileUp {
  return {
    kind,
    tensors,
    blamed: largestGroups(tensors, ({ lineId }) => lineId)[0]?.[0] as Tensor,
    rounds,
    savingBytes,
  };
}

/** A bounded history holds only the latest results, and a pile those from the start too. */
function gathered(tensors: Tensor[]): PileUp[] {
  const latest = max(tensors, ({ pass }) => pass) ?? 0;
  const results = tensors.filter(
    ({ category, inKeptGraph, isOfSequence, phase }) =>
      !inKeptGraph && !isOfSequence && phase !== "rollout" && /^(?:outputs|other|inputs)$/.test(category ?? ""),
  );
  return largestGroups(results, ({ lineId }) => lineId).flatMap((line) => {
    const joined = line.filter(({ joins, category }) => joins >= LEAST_PASSES && category === "outputs");
    if (joined.length > 0) return pileUp("results", joined, max(joined, ({ joins }) => joins)! + 2, bytesOf(joined));
    const kept = line.filter(({ phase }) => phase === "evaluation");
    const rounds = passesOf(kept);
    const isFromStart = kept.some(({ pass, firstPass }) => (pass ?? 0) - firstPass <= (latest - firstPass) / 2);
    return rounds >= LEAST_PASSES && isFromStart
      ? pileUp("results", kept, rounds, Math.round(bytesOf(kept) * (1 - 1 / rounds)))
      : [];
  });
}

/** Those that hold a tenth of what was in use, the largest first. */
export function pileUps(tensors: Tensor[]): PileUp[] {
  const graphs = tensors.filter(({ inKeptGraph }) => inKeptGraph);
  const evaluated = graphs.filter(({ phase }) => phase === "evaluation");
  const latest = max(tensors, ({ step }) => step) ?? 0;
  const outlived = graphs.filter(({ step }) => step !== null && step < latest);
  return [
    pileUp("evaluation", evaluated, passesOf(evaluated), bytesOf(evaluated) - workingBytes(evaluated)),
    pileUp("steps", outlived, distinct(outlived.map(({ step }) => step)), bytesOf(outlived)),
    ...gathered(tensors),
  ]
    .filter(({ savingBytes }) => savingBytes >= Math.max(MiB, bytesOf(tensors) / 10))
    .sort((a, b) => b.savingBytes - a.savingBytes);
}

/** Away from a refusal, the scan that saw most may have seen only the start of the pile. */
export function holderOf(
  selection: Selection,
  { blamed, tensors }: Pick<PileUp, "blamed" | "tensors">,
  processId: number,
  refusalNs?: number,
): Promise<string | null> {
  const bytes = bytesOf(tensors.filter(({ lineId }) => lineId === blamed.lineId));
  return mainHolder(
    selection,
    { ...blamed, space: "pool", processId },
    refusalNs === undefined ? bytes / 16 : bytes,
    refusalNs,
  );
}

export const PILE_UP_ADVICE: Record<PileUp["kind"], string> = {
  evaluation:
    "Run the evaluation under torch.no_grad() or torch.inference_mode(), and add up loss.item() rather than the loss",
  steps: "Keep loss.item() or tensor.detach() rather than the tensor, and detach what is carried into the next step",
  results:
    "Reduce each batch's result before keeping it (argmax, .item()), or move it to the host with .cpu(); with Trainer, set eval_accumulation_steps or preprocess_logits_for_metrics",
};

/** What only waited for Python's cycle collector, at a scan right after the moment. */
export function garbageBytes(
  { database }: Selection,
  { processId, timeNs }: PoolMoment,
  usedBytes: number,
): Promise<number> {
  return database.value(
    number("coalesce(sum(b.bytes), 0)"),
    `FROM cycle_blocks b SEMI JOIN (
      FROM cycle_checks WHERE process_id = ${processId} AND space = 'pool' AND time_ns >= ${timeNs} AND live_bytes >= ${usedBytes}
      ORDER BY time_ns LIMIT 1) USING (process_id, cycle_check)`,
  );
}
