import { join } from "node:path";
import { top } from "../../../analysis/ask.ts";
import { findPython, ROOT } from "../../../support/index.ts";

export const VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"];
export const script = (name: string): string => join(ROOT, "tests/collectors/scan/python/programs", name);

/** The words that run a script, or undefined if that Python is missing. */
export function pythonCommand(version: string): ((name: string, ...words: string[]) => string[]) | undefined {
  const python = findPython(version);
  return python ? (name, ...words) => [python, "-B", "-S", script(name), ...words] : undefined;
}

/** Whole megabytes by holder, for those that have any. */
export async function megabytesHeld(profile: string, space = "heap"): Promise<Record<string, number>> {
  const rows: { holder: string; bytes: number }[] = await top(profile, { by: "holder", space });
  const named = rows.filter(({ holder, bytes }) => bytes >= 1e6 && !/^_PyRuntime|^the |^interned/.test(holder));
  return Object.fromEntries(named.map(({ holder, bytes }) => [holder, Math.floor(bytes / 1e6)]));
}
