import { inflateSync } from "node:zlib";
import { Decompress } from "fzstd";
import { type Bytes, bytesInMemory } from "./bytes.ts";

export const Compression = { zlib: 1, zstd: 2 };

/** A compressed section cannot be read in part, so it has to fit in memory. */
const LARGEST_EXPANDED_BYTES = 1 << 30;
const ZSTD_MAGIC = 0xfd2fb528;
/** What the highest ordinary compression level asks for when it does not know the size. */
const USUAL_ZSTD_WINDOW_BYTES = 8 << 20;

/** Takes memory in proportion to `size`, however corrupt the data is. */
export function expand(method: number, packed: Buffer, size: number): Bytes {
  if (size > LARGEST_EXPANDED_BYTES) {
    throw new Error("a compressed section holds over 1 GiB; expand it with objcopy --decompress-debug-sections");
  }
  if (method !== Compression.zlib && method !== Compression.zstd) {
    throw new Error(`it uses unknown compression method ${method}`);
  }
  try {
    const plain =
      method === Compression.zlib
        ? inflateSync(packed, { maxOutputLength: size + 1, chunkSize: size + 64 })
        : unzstd(packed, size);
    if (plain.length === size) return bytesInMemory(plain);
  } catch {
    // The libraries' messages mean nothing to a user.
  }
  throw new Error("a compressed section is corrupt");
}

function unzstd(packed: Buffer, size: number): Buffer {
  checkZstdWindows(packed, Math.max(size, USUAL_ZSTD_WINDOW_BYTES));
  const plain = Buffer.alloc(size);
  let done = 0;
  new Decompress((block) => {
    // Throws past the end.
    plain.set(block, done);
    done += block.length;
  }).push(packed, true);
  return plain.subarray(0, done);
}

/** The library allocates whatever window a frame asks for. Linkers write many frames; RFC 8878 gives their layout. */
function checkZstdWindows(packed: Buffer, mostBytes: number): void {
  for (let at = 0; at < packed.length; ) {
    const flags = packed.readUInt8(at + 4);
    const singleSegment = (flags >> 5) & 1;
    const sizeAt = at + 6 - singleSegment + [0, 1, 2, 4][flags & 3]!;
    const sizeBytes = [singleSegment, 2, 4, 8][flags >> 6]!;
    const window = singleSegment
      ? packed.readUIntLE(sizeAt, Math.min(sizeBytes, 6))
      : 1024 * 2 ** (packed[at + 5]! >> 3);
    if (packed.readUInt32LE(at) !== ZSTD_MAGIC || window > mostBytes) throw new Error("corrupt frame");
    at = sizeAt + sizeBytes;
    for (let isLast = false; !isLast; ) {
      const block = packed.readUIntLE(at, 3);
      const isOneRepeatedByte = (block & 6) === 2;
      at += 3 + (isOneRepeatedByte ? 1 : block >> 3);
      isLast = (block & 1) === 1;
    }
    const checksumBytes = flags & 4;
    at += checksumBytes;
  }
}
