/** What activation checkpointing would save. It keeps the result of each layer or call, and the rest of one at a time. */
import { greatest, group, max, mode, sum } from "d3-array";
import { bytesOf, elementsOf, largestGroups, sizesOf, type Tensor } from "../../pools/tensors.ts";
import { callsOf } from "./pile-ups.ts";

/** Autograd saves the tensors of a compiled forward pass only once it has ended. */
export const isActivation = ({ category, phase, compiledFrom }: Tensor): boolean =>
  category === "activations" || (category === "temporaries" && phase === "forward" && compiledFrom !== null);

/** Of one list of layers, whose tensors come largest first. */
function sizesOfLayers(tensors: Tensor[]): { largestBytes: number; resultsBytes: number } {
  const bySite = largestGroups(tensors, ({ site, pass }) => `${site} ${pass}`);
  const byLine = largestGroups(tensors, ({ modulePath, maker, pass }) => `${modulePath} ${maker?.line} ${pass}`);
  // Each layer comes to the same sites. Compiled ones each have their own, and share only the lines of their source.
  const mostOfSite = max(bySite, ({ length }) => length)!;
  const layers = mostOfSite > 1 ? mostOfSite : mode(byLine, ({ length }) => length);
  return {
    largestBytes: sum(byLine, (same) => bytesOf(same.slice(0, Math.ceil(same.length / layers)))),
    resultsBytes: layers * greatest(tensors, ({ startNs }) => startNs)!.bytes,
  };
}

/** `batch` has the tensors of the current batch. */
export function checkpointSaving(batch: Tensor[], requestBytes: number): number {
  const inLayers = batch.filter((tensor) => isActivation(tensor) && tensor.modulePath?.includes("*"));
  const lists = group(inLayers, ({ modulePath }) => modulePath!.slice(0, modulePath!.indexOf("*")));
  const sizes = Array.from(lists.values(), sizesOfLayers);
  // What follows the layers, such as the logits, is gone by the time that one of them is computed again.
  const lastNs = max(inLayers, ({ startNs }) => startNs) ?? 0;
  const later = batch.filter(({ startNs, modulePath }) => startNs > lastNs && !modulePath?.includes("*"));
  const laterBytes = later.length > 0 ? bytesOf(later) + requestBytes : 0;
  const recomputed = Math.max(sum(sizes, ({ largestBytes }) => largestBytes) - laterBytes, 0);
  return Math.max(bytesOf(inLayers) - sum(sizes, ({ resultsBytes }) => resultsBytes) - recomputed, 0);
}

/** Of a model that is called many times in one forward pass. It is 0 unless a call keeps far more than it hands on. */
export function callCheckpointSaving(batch: Tensor[], parameters: Tensor[], inputShape: string | null): number {
  const inCalls = batch.filter((tensor) => isActivation(tensor) && tensor.moduleClass !== null);
  const passes = callsOf(inCalls);
  const kept = inCalls.filter(({ pass }) => passes.has(pass));
  const calls = largestGroups(kept, ({ pass }) => pass);
  // A call's last activation is its result, unless it is too large to be the next one's argument and a layer takes it in.
  const widths = new Set(parameters.map(({ shape }) => sizesOf(shape)[1] ?? 0));
  const isInner = ({ shape }: Tensor): boolean =>
    elementsOf(shape) > elementsOf(inputShape) && [1, -1].some((axis) => widths.has(sizesOf(shape).at(axis)!));
  const results = calls.map((call) => greatest(call, ({ startNs }) => startNs)!).filter((last) => !isInner(last));
  // An LSTM hands on its cell state too.
  const handedOn = sum(results, ({ bytes, moduleClass }) => (moduleClass!.startsWith("LSTM") ? 2 * bytes : bytes));
  return handedOn <= bytesOf(kept) / 3 ? Math.max(bytesOf(calls.slice(1).flat()) - handedOn, 0) : 0;
}
