/** Ids are hashes of content, 53 bits wide and never 0. Stored profiles hold them, so the functions never change. */
import { createHash } from "node:crypto";

const WORD = 2 ** 32;

function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 15), 0x846ca68b);
  return bits ^ (bits >>> 16);
}

export function idOfText(...parts: (string | number)[]): number {
  return Number(createHash("sha1").update(parts.join("\0")).digest().readBigUInt64BE() >> 11n) || 1;
}

/** Fast enough for millions of stacks. Both are whole numbers below 2^53. */
export function idOfPair(first: number, second: number): number {
  let low = scramble(first ^ 0x9e3779b9);
  let high = scramble((first / WORD) ^ low);
  low = scramble((low + high) ^ second);
  high = scramble((high + low) ^ (second / WORD));
  low = scramble(low + high);
  return (high >>> 11) * WORD + (low >>> 0) || 1;
}
