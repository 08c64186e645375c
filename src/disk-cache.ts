import { createHash, randomUUID } from "node:crypto";
import { readdirSync, readFileSync, renameSync, rmSync, type Stats, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { BUILD_ID } from "./build-id.ts";
import { writableCache } from "./cache-folder.ts";
import { crc32 } from "./checksum.ts";
import { attempt } from "./errors.ts";
import { makeFolder } from "./make-folder.ts";

const MOST_FILES = 256;
const CHECK_BYTES = 4;

/** For a key: it changes whenever the file is written or replaced. */
export const fileStamp = ({ ino, size, mtimeMs, ctimeMs }: Stats): number[] => [ino, size, mtimeMs, ctimeMs];

/**
 * Values that can be made again, each in a private file that is named after its key and this build. The oldest make room
 * for new ones. Nothing here fails: a file that is damaged, or cannot be read or written, is a miss.
 */
export class DiskCache {
  constructor(
    private readonly folder: string,
    private readonly mostBytes: number,
  ) {}

  /** The one of this name in the user's cache folder, if there is such a folder. */
  static open(name: string, mostBytes: number): DiskCache | undefined {
    return attempt(() => new DiskCache(join(writableCache(), name), mostBytes));
  }

  /** A key is anything that JSON can hold. */
  get<T>(key: unknown): T | undefined {
    try {
      const name = nameOf(key);
      const contents = readFileSync(join(this.folder, name));
      const data = contents.subarray(CHECK_BYTES);
      return contents.readUInt32LE(0) === checkOf(name, data) ? deserialize(data) : undefined;
    } catch {
      return undefined;
    }
  }

  /** A value that would take over a quarter of the room is left out. */
  set(key: unknown, value: unknown): void {
    const data = serialize(value);
    if (data.length > this.mostBytes / 4) return;
    const name = nameOf(key);
    const check = Buffer.alloc(CHECK_BYTES);
    check.writeUInt32LE(checkOf(name, data));
    const draft = join(this.folder, randomUUID());
    try {
      makeFolder(this.folder, 0o700);
      this.makeRoom(data.length + CHECK_BYTES);
      try {
        writeFileSync(draft, Buffer.concat([check, data]), { mode: 0o600 });
        renameSync(draft, join(this.folder, name));
      } finally {
        rmSync(draft, { force: true });
      }
    } catch {
      // The value is made again next time.
    }
  }

  private makeRoom(wanted: number): void {
    const files = readdirSync(this.folder).flatMap((name) => {
      const path = join(this.folder, name);
      const status = statSync(path, { throwIfNoEntry: false });
      return status?.isFile() ? { path, size: status.size, mtimeMs: status.mtimeMs } : [];
    });
    let bytes = wanted;
    for (const [index, { path, size }] of files.sort((a, b) => b.mtimeMs - a.mtimeMs).entries()) {
      bytes += size;
      if (bytes > this.mostBytes || index + 1 >= MOST_FILES) rmSync(path, { force: true });
    }
  }
}

const nameOf = (key: unknown): string =>
  createHash("sha256")
    .update(JSON.stringify([BUILD_ID, process.version, key]))
    .digest("hex");

const checkOf = (name: string, data: Buffer): number => crc32(data, crc32(Buffer.from(name)));
