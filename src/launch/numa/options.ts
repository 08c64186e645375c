import { UserError } from "../../errors.ts";

const MOST_NODES = 1024;

export const isNumaWord = (word: string): boolean => word === "numa" || word === "numa-exact";

/** The words of --trace as typed, with what --simulate-nodes implies. Exact counts replace samples. */
export function withNumaWords(words: string[], simulateNodes: string | undefined): string[] {
  if (words.includes("numa-exact")) return words.filter((word) => word !== "numa");
  return simulateNodes === undefined ? words : [...words, "numa"];
}

export function parseSimulatedNodes(text: string): number {
  const count = /^\s*\d{1,9}\s*$/.test(text) ? Number(text) : 0;
  if (count >= 2 && count <= MOST_NODES) return count;
  throw new UserError(`--simulate-nodes cannot use ${JSON.stringify(text)}; write a number from 2 to ${MOST_NODES}`);
}
