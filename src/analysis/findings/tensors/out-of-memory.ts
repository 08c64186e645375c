/** The rule `out-of-memory` for a framework's pool: what was different this time, what filled the pool, and what to do. */
import { greatest } from "d3-array";
import { categoryName } from "../../../profile/categories.ts";
import { frameworkAdvice } from "../../../profile/frameworks.ts";
import { plainName } from "../../function-name.ts";
import { keptBy } from "../../host/holders.ts";
import { placeOf } from "../../place.ts";
import { byCategory } from "../../pools/categories.ts";
import { BLAS_WORKSPACE, makerName } from "../../pools/makers.ts";
import { bytesOf, largestGroups, nameOf, sizesOf, type Tensor, typeOf } from "../../pools/tensors.ts";
import { counted, formatBytes, formatCount, formatDuration } from "../../units.ts";
import type { Found, Rule } from "../finding.ts";
import { causeInWords, causeOf, stateOf } from "./causes.ts";
import { holderOf, LEAST_PASSES, type PileUp, passesOf } from "./pile-ups.ts";
import { explainedRefusals } from "./refusals.ts";
import { LEAST_RATIO, mainCause, remediesFor } from "./remedies.ts";
import { remedyInWords } from "./remedy.ts";
import { type Failure, growthOf, isOfModules, type Situation, situationOf } from "./situation.ts";
import { byPurpose, keptResults } from "./xla.ts";

const MOST_NAMED = 3;
const MOST_CATEGORIES = 5;

const times = (ratio: number): string => `${Number(ratio.toPrecision(2)).toLocaleString("en-GB")} times`;

function largerInput({ failure: { inputShape, earlierInputShape, ordinal }, inputRatio }: Situation): string {
  const earlier = ordinal > 1 ? "that had fitted" : "before it";
  const isLonger = sizesOf(inputShape)[0] === sizesOf(earlierInputShape)[0];
  return `This batch was ${times(inputRatio!)} as ${isLonger ? "long" : "large"} as any ${earlier}: ${inputShape} against ${earlierInputShape}.`;
}

function unrolled({ unrolledCalls, earlierCalls }: Situation): string {
  const held = `held the activations of ${counted(unrolledCalls, "call")} of the model`;
  return earlierCalls !== null && unrolledCalls > earlierCalls
    ? `This forward pass was longer than any before it: it already ${held}, and the longest that had fitted made ${formatCount(earlierCalls)}.`
    : `The forward pass ${held}, as an unrolled RNN or an ODE solver does.`;
}

function difference(situation: Situation): string | undefined {
  const { failure, piles, garbageBytes, inputRatio, largestEarlierBytes, phase, step, steps, tensors, unrolledCalls } =
    situation;
  const [pile, growth] = [piles[0], growthOf(situation)];
  if ((inputRatio ?? 0) >= LEAST_RATIO && (pile?.rounds ?? 1) === 1) return largerInput(situation);
  if (garbageBytes >= Math.max(failure.used / 10, pile?.savingBytes ?? 1))
    return `${formatBytes(garbageBytes)} of dead tensors had piled up, waiting for Python's cycle collector.`;
  if (pile && pile.kind !== "steps") {
    const what =
      pile.kind === "results" ? "gathered the results" : "ran with gradients on, and held the autograd graph";
    return `An evaluation ${what} of ${counted(pile.rounds, "call")} of the model: ${formatBytes(bytesOf(pile.tensors))}.`;
  }
  if (growth)
    return `What was in use had grown by ${formatBytes(growth.perStepBytes)} with each step since step ${formatCount(growth.since)}, or ${formatBytes(growth.bytes)} in all${pile ? ", as autograd's graphs were kept" : ""}.`;
  const grown = tensors.filter(({ category, isOfSequence }) => category === "cache" || isOfSequence);
  const longest = greatest(grown, ({ joins }) => joins);
  if (longest && longest.joins > 0 && bytesOf(grown) >= failure.used / 4)
    return `${longest.category === "cache" && longest.moduleClass ? "A KV cache" : "A tensor"} had grown ${counted(longest.joins, "time")} by concatenation.`;
  const rollout = tensors.filter((tensor) => tensor.phase === "rollout");
  if (passesOf(rollout) >= LEAST_PASSES && bytesOf(rollout) >= failure.used / 4)
    return `A rollout had gathered ${formatBytes(bytesOf(rollout))} for the training, in ${counted(passesOf(rollout), "call")} of the model.`;
  if (unrolledCalls > 0) return unrolled(situation);
  const [kept] = keptResults(situation);
  if (kept && kept.calls >= LEAST_PASSES)
    return `The results of ${counted(kept.calls, "earlier call")} were still held, as ${nameOf(kept.tensors[0]!)}: ${formatBytes(bytesOf(kept.tensors))}.`;
  if (largestEarlierBytes && failure.bytes >= 1.5 * largestEarlierBytes && (steps.length > 0 || step === null))
    return `The request was ${times(failure.bytes / largestEarlierBytes)} as large as any that this line had made.`;
  if (step === 1 && phase === "optimizer") return "This was the optimizer's first step, which makes its state.";
  if (step === 2 && byCategory(tensors).optimizer > 0 && phase !== "optimizer")
    return "This was the first pass beside the optimizer's state, which the first step made.";
  return undefined;
}

function request({ failure, maker, isLogits, phase, step }: Situation, originNs: number): string {
  const { bytes, device, timeNs, count, file, line } = failure;
  const what = [isLogits(failure) && "the logits", typeOf(failure)].filter(Boolean).join(", ");
  const asker =
    maker && (maker.modulePath || maker.file !== file || maker.line !== line) ? ` by ${makerName(maker)}` : "";
  const part = step !== null ? `, in ${phase} of step ${formatCount(step)}` : "";
  const again = count > 1 && failure.attempts === 1 ? `, one of ${formatCount(count)} refusals here` : "";
  return `A request for ${formatBytes(bytes)}${what && ` (${what})`}${asker} on GPU ${device} failed at ${formatDuration(timeNs - originNs)}${part}${again}.`;
}

/** What the program did before and after, if it caught refusals. */
function retries({ failure: { attempts, firstInputShape, inputShape }, laterSteps }: Situation): string[] {
  const change =
    firstInputShape === inputShape ? "" : `, as the model's input went from ${firstInputShape} to ${inputShape}`;
  return [
    attempts > 1 ? `It was the last of ${formatCount(attempts)} refused attempts${change}.` : "",
    laterSteps > 0 ? `The program caught it, and went on for ${counted(laterSteps, "more step")}.` : "",
  ];
}

/** Names the groups that hold most, if each has a hundredth. */
function most(what: string, groups: Tensor[][], limit: number, say: (group: Tensor[]) => string): string {
  const least = bytesOf(groups.flat()) / 100;
  const named = groups.filter((group) => bytesOf(group) >= least).slice(0, limit);
  return named.length > 0 ? `${what} ${named.map(say).join(", ")}.` : "";
}

function contents(situation: Situation): string[] {
  const { tensors, isLogits } = situation;
  const sized = (label: string, same: Tensor[]): string => `${label} (${formatBytes(bytesOf(same))})`;
  if (!isOfModules(situation)) {
    return [
      most(
        "Most was held by",
        largestGroups(tensors, ({ lineId }) => lineId),
        MOST_NAMED,
        (same) => {
          const { function: name, file, line } = same[0]!;
          return sized(`${plainName(name ?? "")}${file && line ? ` at ${file.split("/").at(-1)}:${line}` : ""}`, same);
        },
      ),
      most("XLA had allocated", byPurpose(situation), MOST_NAMED, (same) =>
        sized(`${same.length > 1 ? `${formatCount(same.length)} blocks as ` : ""}${nameOf(same[0]!)}`, same),
      ),
    ];
  }
  const labelOf = (tensor: Tensor): string => {
    const name = nameOf(tensor).replace(/\.\d+\./g, ".*.");
    if (name === BLAS_WORKSPACE) return name;
    const kind = isLogits(tensor) && tensor.category !== "gradients" ? "logits" : tensor.category;
    return [typeOf(tensor), tensor.name ? name : `${kind}${name && ` from ${name}`}`].filter(Boolean).join(" ");
  };
  return [
    most(
      "In use was",
      largestGroups(tensors, ({ category }) => category),
      MOST_CATEGORIES,
      (same) => `${formatBytes(bytesOf(same))} of ${categoryName(same[0]!.category!)}`,
    ),
    most("The largest tensors were", largestGroups(tensors, labelOf), MOST_NAMED, (same) => {
      const label = labelOf(same[0]!);
      return sized(
        same.length > 1 && label !== BLAS_WORKSPACE ? `${formatCount(same.length)} × ${label}` : label,
        same,
      );
    }),
  ];
}

/** The line with most of what the growing steps left behind. */
function grownLine(situation: Situation): Pick<PileUp, "blamed" | "tensors"> | undefined {
  const since = growthOf(situation)?.since ?? Infinity;
  const left = situation.tensors.filter(({ step }) => step !== null && step > since && step !== situation.step);
  const [tensors] = largestGroups(left, ({ lineId }) => lineId);
  return tensors && { blamed: tensors[0]!, tensors };
}

/** The pool can gain what the driver still had. */
const higherLimit = ({ owner, free }: Failure): string =>
  `Or raise the limit, with ${frameworkAdvice(owner, "limits")} (gains up to ${formatBytes(free!)}).`;

export const poolOutOfMemory: Rule = async (selection) => {
  const { spaces, originNs } = selection;
  if (!spaces.includes("pool") || !selection.profile.mayHave("pool_failures")) return [];
  const findings: Found[] = [];
  for (const failure of await explainedRefusals(selection)) {
    const situation = await situationOf(selection, failure);
    const pile =
      situation.piles[0] ?? grownLine(situation) ?? keptResults(situation).find(({ calls }) => calls >= LEAST_PASSES);
    const holder = pile ? await holderOf(selection, pile, failure.processId, failure.timeNs) : null;
    const remedies = remediesFor(situation);
    const isLimited = causeOf(failure) === "limit";
    const sentences = [
      (difference(situation) ?? "") + keptBy(holder),
      request(situation, originNs),
      ...retries(situation),
      causeInWords(failure, mainCause(situation)),
      `${stateOf(failure)}.`,
      ...contents(situation),
    ];
    findings.push({
      rule: "out-of-memory",
      space: "pool",
      processId: failure.processId,
      timeNs: failure.timeNs,
      question: { at: failure.timeNs - originNs },
      ...placeOf(failure),
      holder,
      evidence: sentences.filter(Boolean).join(" ").trim(),
      advice: [...remedies.map(remedyInWords), ...(isLimited ? [higherLimit(failure)] : [])].join(" "),
      savingBytes: remedies[0]!.savingBytes,
      savingNs: null,
      estimated: false,
    });
  }
  return findings;
};
