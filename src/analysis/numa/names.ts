import type { AccessClass } from "../../profile/tables/numa.ts";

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
