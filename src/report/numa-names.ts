import type { AccessClass } from "../profile/tables/numa.ts";

export const OUTSIDE = "(outside any allocation)";

export const CLASS_NAMES: Record<AccessClass, string> = {
  local: "local",
  remote: "remote",
  unpinnedThread: "unpinned thread",
  unpinnedPage: "unpinned page",
  unpinnedBoth: "both unpinned",
  localCpuless: "local CPU-less",
  remoteCpuless: "remote CPU-less",
  unplaced: "node unknown",
};

/** "preferredMany" becomes "preferred many". */
export const inWords = (name: string): string => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

export function policyOf({ policy, policyNodes }: { policy?: unknown; policyNodes?: unknown }): string {
  return inWords(String(policy)) + (policyNodes ? ` ${policyNodes}` : "");
}

export const nodeOf = ({ node }: { node?: unknown }): string => String(node ?? "unpinned");
