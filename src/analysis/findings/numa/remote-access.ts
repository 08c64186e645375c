import type { NumaMethod } from "../../numa/method.ts";
import { formatBytes } from "../../units.ts";
import { type Found, nameOfLine } from "../finding.ts";
import type { PlacedAllocation } from "./allocations.ts";
import { numaFinding, shareOf } from "./wording.ts";

/** Pages lie elsewhere than the threads that use them, for none of the reasons that have a rule of their own. */
export function remoteAccess(method: NumaMethod, allocation: PlacedAllocation): Found | undefined {
  const { accesses, remote, lasting, bound, toucher, user, touchedBytes } = allocation;
  // Where the scheduler chose, the cause is the lack of pinning.
  if (lasting <= remote / 2) return undefined;
  const byPolicy = bound > remote / 2;
  const cause = byPolicy
    ? " A memory policy placed the pages."
    : toucher
      ? ` The pages were first touched in ${nameOfLine(toucher)}.`
      : " The pages were filled by a system call such as read, or before a fork, so no line is known to have touched them first.";
  return numaFinding("remote-access", method, allocation, {
    evidence: `${shareOf(method, remote, accesses, `these ${formatBytes(touchedBytes)}`)} crossed nodes, most in ${nameOfLine(user)}.${cause}`,
    advice: byPolicy
      ? "If each part is used by one node, drop the policy, or bind each part to that node. Interleaving suits only data that all nodes share."
      : `Allocate and first touch each part on the thread that uses it, in the order and schedule of ${nameOfLine(user)}. Give each node a copy of data that all only read.`,
  });
}
