import { closeSync, openSync, readSync } from "node:fs";
import zlib from "node:zlib";
import portable from "crc-32";

/** The CRC-32 of zlib, which goes on from `sum`. Node has it since 20.15, four times as fast as the package. */
export const crc32: (data: Uint8Array, sum?: number) => number =
  zlib.crc32 ?? ((data: Uint8Array, sum?: number) => portable.buf(data, sum) >>> 0);

export interface FileSum {
  bytes: number;
  crc32: number;
}

/** Small enough to stay in the processor's cache between the read and the sum. */
const part = Buffer.allocUnsafe(256 << 10);

export function sumOfFile(path: string): FileSum {
  const file = openSync(path, "r");
  try {
    const sum = { bytes: 0, crc32: 0 };
    for (let got = readSync(file, part); got > 0; got = readSync(file, part)) {
      sum.bytes += got;
      sum.crc32 = crc32(part.subarray(0, got), sum.crc32);
    }
    return sum;
  } finally {
    closeSync(file);
  }
}
