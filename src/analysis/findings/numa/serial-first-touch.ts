import type { NumaMethod } from "../../numa/method.ts";
import { counted, formatBytes } from "../../units.ts";
import { type Found, type Language, languageOf, nameOfLine } from "../finding.ts";
import type { PlacedAllocation } from "./allocations.ts";
import { numaFinding, shareOf } from "./wording.ts";

const LEAST_SHARE_OF_ONE_THREAD = 0.9;

const HINTS: Partial<Record<Language, string>> = {
  "c++": " A std::vector touches its elements when it is sized: use new T[n], or an allocator that leaves them alone.",
  fortran: " An array assignment runs on one thread: write it as a parallel do loop.",
  python: " np.empty leaves the pages untouched.",
};

/** One thread placed pages that threads on several nodes then work on. */
export function serialFirstTouch(method: NumaMethod, allocation: PlacedAllocation): Found | undefined {
  const { accesses, remote, bound, ofThread, thread, node, threadCount, nodeCount, toucher, user, touchedBytes } =
    allocation;
  if (
    !toucher ||
    ofThread < accesses * LEAST_SHARE_OF_ONE_THREAD ||
    Math.min(threadCount, nodeCount) < 2 ||
    bound > remote / 2
  )
    return undefined;
  return numaFinding("serial-first-touch", method, allocation, {
    evidence:
      `Thread ${thread} alone first touched these ${formatBytes(touchedBytes)}, in ${nameOfLine(toucher)}, which put them on node ${node}. ` +
      `${counted(threadCount, "thread")} on ${nodeCount} nodes use them, most remotely in ${nameOfLine(user)}: ` +
      `${shareOf(method, remote, accesses, "them")} crossed nodes.`,
    advice:
      `Initialise them in parallel, each thread the part that it has in ${nameOfLine(user)}, with the same static schedule.` +
      (HINTS[languageOf(allocation.place)] ?? ""),
  });
}
