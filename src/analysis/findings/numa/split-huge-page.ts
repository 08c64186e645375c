import type { NumaMethod } from "../../numa/method.ts";
import { type Found, nameOfLine } from "../finding.ts";
import type { PlacedAllocation } from "./allocations.ts";
import { numaFinding, shareOf } from "./wording.ts";

/** Threads on several nodes each have a part of one huge page, which can lie on only one of them. */
export function splitHugePage(method: NumaMethod, allocation: PlacedAllocation): Found | undefined {
  const { accesses, remote, split, user } = allocation;
  // The first samples of each page only show who uses it, so this undercounts.
  if (split <= remote / 3) return undefined;
  return numaFinding("split-huge-page", method, allocation, {
    evidence:
      "Threads on different nodes use different parts of the same huge pages, and each page lies whole on the node " +
      `that touched it first. So ${shareOf(method, remote, accesses, "this memory")} crossed nodes, most in ${nameOfLine(user)}.`,
    advice:
      "Give each node parts that start and end on multiples of 2 MiB, or turn huge pages off here with madvise(MADV_NOHUGEPAGE).",
  });
}
