import { readSync } from "node:fs";

const LONGEST_READ = 2 ** 31 - 1;
const LONGEST_STRING = 1 << 20;

/** A run of bytes in a file or in memory. Reads outside it throw. */
export interface Bytes {
  size: number;
  read(offset: number, length: number): Buffer;
}

function checkRange(size: number, offset: number, length: number): void {
  if (!(offset >= 0 && length >= 0 && offset + length <= size)) throw new Error("it is truncated or corrupt");
}

export function bytesInMemory(buffer: Buffer): Bytes {
  return {
    size: buffer.length,
    read(offset, length) {
      checkRange(buffer.length, offset, length);
      return buffer.subarray(offset, offset + length);
    },
  };
}

export function bytesInFile(descriptor: number, size: number): Bytes {
  return {
    size,
    read(offset, length) {
      checkRange(size, offset, length);
      if (length > LONGEST_READ) throw new Error("it has a table of over 2 GiB");
      const buffer = Buffer.allocUnsafe(length);
      for (let done = 0; done < length; ) {
        const count = readSync(descriptor, buffer, done, length - done, offset + done);
        if (count === 0) throw new Error("it shrank while being read");
        done += count;
      }
      return buffer;
    },
  };
}

export function partOf(whole: Bytes, start: number, size: number): Bytes {
  checkRange(whole.size, start, size);
  return {
    size,
    read(offset, length) {
      checkRange(size, offset, length);
      return whole.read(start + offset, length);
    },
  };
}

/** Reads `length` bytes, or fewer at the end. */
export function readUpTo(bytes: Bytes, offset: number, length: number): Buffer {
  return bytes.read(offset, Math.min(length, bytes.size - offset));
}

export function stringAt(bytes: Bytes, offset: number): string {
  for (let length = 256; length <= LONGEST_STRING; length *= 8) {
    const chunk = readUpTo(bytes, offset, length);
    const end = chunk.indexOf(0);
    if (end >= 0) return chunk.toString("utf8", 0, end);
  }
  throw new Error("it has a name without an end");
}

/** Exact below 2^53, which covers every valid address and size. */
export function uint64At(buffer: Buffer, offset: number): number {
  return buffer.readUInt32LE(offset) + buffer.readUInt32LE(offset + 4) * 2 ** 32;
}
