/** What would make room at a refusal. Each remedy is offered only for tensors that were there, with what it saves of them. */
import { max } from "d3-array";
import type { Category } from "../../../profile/categories.ts";
import { frameworkAdvice } from "../../../profile/frameworks.ts";
import { plainName } from "../../function-name.ts";
import { lineNote } from "../../place.ts";
import { bytesOf, largestGroups, type Tensor } from "../../pools/tensors.ts";
import { type Cause, causeOf, causeUnderLimit } from "./causes.ts";
import { callCheckpointSaving, checkpointSaving, isActivation } from "./checkpointing.ts";
import { inPieces } from "./pieces.ts";
import { PILE_UP_ADVICE } from "./pile-ups.ts";
import { boundedRemedy, type Remedy, remedy } from "./remedy.ts";
import { growthOf, isOfModules, type Situation } from "./situation.ts";
import { forXla } from "./xla.ts";

const MOST_REMEDIES = 3;
const CHUNKS = 8;
export const LEAST_RATIO = 1.2;
const IF_TRAINING = "If a backward pass was to follow, make half as many calls or feed half as much instead";
const IF_EVALUATING = "If no backward pass was to follow, use torch.no_grad() instead";

const inCategory = (tensors: Tensor[], ...categories: Category[]): Tensor[] =>
  tensors.filter(({ category }) => categories.includes(category!));
const isWide = ({ dtype }: { dtype: string | null }): boolean => dtype === "float32";

/** These remove memory that nothing needs, so they come before any that trade something for it. */
export function mistakes(situation: Situation): Remedy[] {
  const { piles, garbageBytes, failure } = situation;
  const growth = piles.length === 0 && garbageBytes < failure.used / 10 ? growthOf(situation) : undefined;
  // The request may be for the pile's longer copy.
  const isReplaced = ({ joins, lineId, bytes }: Tensor): boolean =>
    joins > 0 && lineId === failure.lineId && bytes < failure.bytes;
  const keepLess =
    failure.owner === "pytorch" ? "Keep numbers (.item()) or copies on the host (.cpu())" : "Keep copies on the host";
  return [
    ...piles.map(({ kind, savingBytes, tensors }) =>
      remedy(PILE_UP_ADVICE[kind], savingBytes + (tensors.some(isReplaced) ? failure.bytes : 0)),
    ),
    remedy("Break the reference cycle that keeps dead tensors, or call gc.collect()", garbageBytes),
    remedy(`${keepLess} of what each step leaves behind`, growth?.bytes ?? 0),
  ].filter(({ savingBytes }) => savingBytes >= Math.max(failure.used / 10, 1));
}

function forBatch({
  failure,
  tensors,
  piles,
  phase,
  step,
  inputRatio,
  isLogits,
  hasCheckpoints,
  unrolledCalls,
}: Situation): Remedy[] {
  const piled = new Set(piles.flatMap((pile) => pile.tensors));
  const rolledOut = new Set(
    inCategory(tensors, "outputs", "inputs", "other").filter((tensor) => tensor.phase === "rollout"),
  );
  const latest = max(tensors, (tensor) => tensor.step);
  const isCurrent = (tensor: Tensor): boolean =>
    !piled.has(tensor) &&
    !rolledOut.has(tensor) &&
    tensor.phase !== "optimizer" &&
    (step === null || tensor.step === latest);
  const parameters = inCategory(tensors, "parameters");
  const ofParameters = new Set(parameters.map(({ shape }) => shape));
  const scales = ({ shape }: { shape: string | null }): boolean => shape === null || !ofParameters.has(shape);
  const batch = inCategory(tensors, "activations", "temporaries", "inputs", "cache", "outputs")
    .filter(isCurrent)
    .filter(scales);
  const request = scales(failure) && phase !== "optimizer" && phase !== "setup" ? [failure] : [];
  const [activations, all] = [batch.filter(isActivation), [...batch, ...request]];
  const isTraining = step !== null;
  const casts = bytesOf(parameters.filter(isWide)) / 2;
  const isMixed = activations.some(({ dtype }) => /^b?float16$/.test(dtype ?? ""));
  return [
    remedy(
      `Keep inputs to the size that fitted, ${failure.earlierInputShape}: cut long samples, or batch by tokens`,
      (inputRatio ?? 0) >= LEAST_RATIO ? bytesOf(all) * (1 - 1 / inputRatio!) : 0,
    ),
    remedy(
      isTraining
        ? `Compute the logits and their loss in ${CHUNKS} chunks, or with a fused linear cross-entropy`
        : "Compute logits only for the positions that are needed (logits_to_keep), or in chunks",
      bytesOf(all.filter(isLogits)) * (1 - 1 / CHUNKS),
    ),
    remedy(
      "Turn on activation checkpointing for the repeated layers",
      isTraining && !hasCheckpoints ? checkpointSaving(batch, bytesOf(request)) : 0,
    ),
    remedy(
      "Wrap each call of the model in torch.utils.checkpoint.checkpoint with use_reentrant=False, which keeps only its arguments and runs it again in the backward pass",
      unrolledCalls > 0 && !hasCheckpoints ? callCheckpointSaving(batch, parameters, failure.inputShape) : 0,
    ),
    remedy(
      "Run the forward pass under torch.autocast with bfloat16",
      isTraining && !isMixed ? bytesOf(all.filter(isWide)) / 2 - casts : 0,
    ),
    remedy(
      "Call backward() after half as many calls of the model, and detach the state that they hand on",
      unrolledCalls > 0 ? bytesOf(all) / 2 : 0,
    ),
    remedy("Keep the rollout on the host, and upload one minibatch at a time", bytesOf([...rolledOut])),
    remedy("Quantise or offload the cache, or halve the longest sequence", bytesOf(inCategory(batch, "cache")) / 2),
    remedy(
      isTraining ? "Halve the batch, and accumulate gradients over two passes" : "Halve the batch",
      batch.length > 0 ? bytesOf(all) / 2 : 0,
    ),
  ];
}

function forModel({ failure, tensors, phase, steps, step }: Situation): Remedy[] {
  const [parameters, state, gradients] = (["parameters", "optimizer", "gradients"] as const).map((each) =>
    inCategory(tensors, each),
  ) as [Tensor[], Tensor[], Tensor[]];
  const isTraining = step !== null || steps.length > 0;
  const scratch =
    phase === "optimizer" && steps.length > 0
      ? [...inCategory(tensors, "temporaries").filter((tensor) => tensor.phase === "optimizer"), failure]
      : [];
  const narrowed = state.map(({ bytes, dtype }) => ({
    bytes: bytes * (dtype === "float32" ? 3 / 4 : /^b?float16$/.test(dtype ?? "") ? 1 / 2 : 0),
  }));
  return [
    remedy(
      "Give the optimizer fused=True or foreach=False",
      scratch.length > 2 ? bytesOf(scratch) - 2 * max(scratch, ({ bytes }) => bytes)! : 0,
    ),
    remedy("Use an optimizer with 8-bit state", bytesOf(narrowed)),
    remedy("Load the weights as bfloat16", isTraining ? 0 : bytesOf(parameters.filter(isWide)) / 2),
    remedy(
      "Shard the model over two GPUs, as FSDP does",
      isTraining ? bytesOf([...parameters, ...state, ...gradients]) / 2 : 0,
    ),
    remedy(
      "Free the gradients before the evaluation, with zero_grad()",
      phase === "evaluation" ? bytesOf(gradients) : 0,
    ),
  ];
}

function forFragments({ failure, isExpandable, privateFreeBytes, hasCompiledGraphs }: Situation): Remedy {
  const cached = (failure.reserved ?? failure.used) - failure.used;
  if (privateFreeBytes >= cached / 2)
    return remedy(
      `The free memory lies in the private pools of CUDA graphs: ${
        hasCompiledGraphs
          ? 'torch.compile makes those with mode="reduce-overhead" or "max-autotune", so use the default mode or "max-autotune-no-cudagraphs"'
          : "let the graphs share one pool, capture fewer or smaller ones, or delete those that are done"
      }`,
      privateFreeBytes,
    );
  return boundedRemedy(
    isExpandable
      ? "Allocate what lives long before the rest"
      : `${frameworkAdvice(failure.owner, "defragment")}, or allocate what lives long before the rest`,
    cached - privateFreeBytes,
  );
}

/** Where nothing is known of the blocks but their lines. */
function forLargestLine({ failure, tensors }: Situation): Remedy {
  const [held] = largestGroups(tensors, ({ lineId }) => lineId);
  return held && bytesOf(held) > failure.bytes / 2
    ? remedy(
        `Release what ${plainName(held[0]!.function ?? "")}${lineNote(held[0]!.file, held[0]!.line)} allocated, if it is no longer needed`,
        bytesOf(held),
      )
    : inPieces("Do the work", failure);
}

/** Under a limit, the cause that reached it. What piles up leaves fragments too, but it is the thing to fix. */
export function mainCause(situation: Situation): Cause {
  const { failure } = situation;
  const cause = causeOf(failure) === "limit" ? causeUnderLimit(failure) : causeOf(failure);
  const needless = max(mistakes(situation), ({ savingBytes }) => savingBytes) ?? 0;
  return cause === "fragmentation" && needless >= failure.bytes ? "live data" : cause;
}

/** The most useful first. */
export function remediesFor(situation: Situation): Remedy[] {
  const { failure, piles, steps } = situation;
  const cause = mainCause(situation);
  if (cause === "fragmentation") return [forFragments(situation)];
  if (cause === "outside") {
    const outside = failure.total! - failure.free! - (failure.reserved ?? failure.used);
    return [
      remedy(
        "Stop other processes on this GPU, or release what other libraries hold: the ledger in `tidemark report` lists them",
        outside,
      ),
    ];
  }
  const needless = mistakes(situation);
  // Before any step, an unrolled RNN or a model that is trained in eval mode looks just like an evaluation.
  const mayTrain = steps.length === 0 ? piles.filter(({ kind }) => kind === "evaluation") : [];
  if (needless.some(({ savingBytes }) => savingBytes >= failure.bytes))
    return [...needless, ...mayTrain.map(({ tensors }) => remedy(IF_TRAINING, bytesOf(tensors) / 2))];
  const isOfModel =
    isOfModules(situation) && (cause !== "request" || situation.isLogits(failure) || failure.modulePath !== null);
  const trades = (isOfModel ? [...forBatch(situation), ...forModel(situation)] : forXla(situation)).filter(
    ({ savingBytes }) => savingBytes >= (failure.used + failure.bytes) / 10,
  );
  const all = [...needless, ...trades.sort((a, b) => b.savingBytes - a.savingBytes)].slice(0, MOST_REMEDIES);
  // And an RNN that is only being run looks like one that is about to be trained.
  if (steps.length === 0 && situation.unrolledCalls > 0 && situation.phase === "forward")
    all.push(remedy(IF_EVALUATING, bytesOf(inCategory(situation.tensors, "activations"))));
  if (all.length > 0) return all;
  return [
    cause === "request"
      ? inPieces("Check the shapes that it comes from, or do the work", failure)
      : forLargestLine(situation),
  ];
}
