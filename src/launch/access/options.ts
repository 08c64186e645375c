import { UserError } from "../../errors.ts";

export const ACCESS_WORD = "kernel-access";

/** CUDA's Sanitizer and CUPTI cannot both be used, so there is no timeline. `cuda` then means only its allocations. */
export function withAccessWords(words: string[]): string[] {
  if (!words.includes(ACCESS_WORD)) return words;
  const needsTimeline = words.find((word) => ["contents", "cublas", "cudnn"].includes(word));
  if (needsTimeline)
    throw new UserError(`${ACCESS_WORD} has no GPU timeline; trace ${needsTimeline} in a run of its own`);
  return words.filter((word) => word !== "cuda");
}

export function parseAccessEvery(text: string | undefined, trace: string[]): number | undefined {
  if (text === undefined) return undefined;
  if (!trace.includes(ACCESS_WORD)) throw new UserError(`--access-every needs --trace ${ACCESS_WORD}`);
  if (/^\d{1,9}$/.test(text.trim()) && Number(text) > 0) return Number(text);
  throw new UserError(`--access-every cannot read ${JSON.stringify(text)}; write a whole number from 1, like 10`);
}
