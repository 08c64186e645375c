import { parseSize } from "../../../src/sizes.ts";

/** What a finding's advice says that the remedy with this start saves, or 0 if it has no such remedy. */
export function savingOf(advice: string, start: string): number {
  const size = /\(saves about ([^)]+)\)/.exec(advice.split(start)[1] ?? "")?.[1];
  return size ? parseSize(size) : 0;
}
