/** The words for who held a card when something was refused, and for what to do about other processes. */

import { lineName } from "../../gpu-ledger/lines.ts";
import type { Occupants } from "../../gpu-ledger/occupants.ts";
import { formatBytes } from "../../units.ts";
import { isMuchOfGpu } from "../tensors/causes.ts";

const MOST_LINES = 3;

export const freeBytes = ({ totalBytes, usedBytes }: Occupants): number => Math.max(totalBytes - usedBytes, 0);

export const isCrowded = ({ otherBytes, totalBytes }: Occupants): boolean => isMuchOfGpu(otherBytes, totalBytes);

export function occupantsInWords(occupants: Occupants): string {
  const { usedBytes, totalBytes, otherBytes, siblingBytes, ownLines } = occupants;
  const parts = ownLines
    .filter(({ bytes }) => bytes >= (usedBytes - otherBytes) / 100)
    .slice(0, MOST_LINES)
    .map((line) => `${lineName(line)} ${formatBytes(line.bytes)}`);
  const own = parts.length > 0 ? `${formatBytes(usedBytes - otherBytes)} (${parts.join(", ")})` : "nothing";
  const siblings = siblingBytes > 0 ? `, ${formatBytes(siblingBytes)} of it in this job` : "";
  const others =
    otherBytes >= totalBytes / 100
      ? `Other processes held ${formatBytes(otherBytes)}${siblings}, and this one`
      : "This process held";
  return `By the driver's figures, ${formatBytes(freeBytes(occupants))} of the GPU's ${formatBytes(totalBytes)} was free. ${others} ${own}.`;
}

export function crowdingAdvice({ otherBytes, siblingBytes }: Occupants): string {
  return siblingBytes > otherBytes / 2
    ? "This job's own processes filled the GPU. Give each a GPU of its own, with CUDA_VISIBLE_DEVICES or by setting its device before its first CUDA call, or run fewer of them or limit what each takes."
    : "Stop the other processes on this GPU or wait for them (`nvidia-smi` lists them), or choose a free GPU with CUDA_VISIBLE_DEVICES.";
}
