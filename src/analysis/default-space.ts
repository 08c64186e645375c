import type { Space } from "../profile/spaces.ts";
import type { Scope } from "./selection.ts";

/** Of an imported file that knows only a framework's pool. Its `device` space is no more than that pool's reserve. */
export function isPoolAlone({ spaces, processes }: Scope): boolean {
  return spaces.includes("pool") && !spaces.includes("heap") && processes.every(({ ending }) => ending === "imported");
}

/** The space that a question is about unless it names one. */
export function defaultSpace(scope: Scope): Space {
  const { spaces, options } = scope;
  if (isPoolAlone(scope)) return "pool";
  if (options.device !== undefined) return spaces.includes("device") ? "device" : spaces.at(-1)!;
  return spaces[0] ?? "heap";
}
