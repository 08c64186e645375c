import { UserError } from "./errors.ts";

const PREFIXES = "kmgtp";

/** Reads 4096, 512K, 1.5g, 2GiB or 2 GB. KB, MB and GB are powers of 1000; K and KiB, M and MiB... are powers of 1024. */
export function parseSize(text: string): number {
  const [, digits, prefix, ending] =
    /^(\d+\.?\d*|\.\d+)\s*(?:([kmgtp])(ib?|b)?|b)?$/.exec(text.trim().toLowerCase()) ?? [];
  const unit = prefix ? (ending === "b" ? 1000 : 1024) ** (PREFIXES.indexOf(prefix) + 1) : 1;
  const bytes = Math.round(Number(digits) * unit);
  if (!Number.isSafeInteger(bytes)) {
    throw new UserError(`${JSON.stringify(text)} is not a size; write one like 4096, 512K or 2GiB, below 8PiB`);
  }
  return bytes;
}
