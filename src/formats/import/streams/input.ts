import { createReadStream, createWriteStream, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { errorCode, UserError } from "../../../errors.ts";

const CHUNK_BYTES = 1 << 18;
const HEAD_BYTES = 4096;

/** A file to import, which may be gzipped, and may be read several times. */
export class Input {
  private constructor(
    /** As the user typed it. */
    readonly name: string,
    private readonly path: string,
    private readonly isGzipped: boolean,
    private readonly scratch: string,
  ) {}

  /** A pipe, or "-" for standard input, is first copied into `scratch`. */
  static async open(name: string, scratch: string): Promise<Input> {
    try {
      const stats = name === "-" ? undefined : statSync(name);
      if (stats?.isDirectory()) throw new UserError(`${name} is a folder; give one trace file`);
      if (stats?.isCharacterDevice() || stats?.isBlockDevice() || (!stats && process.stdin.isTTY)) {
        throw new UserError(`${name} is a device or a terminal; give a trace file`);
      }
      const path = stats?.isFile() ? name : join(scratch, "piped");
      if (path !== name) await pipeline(stats ? createReadStream(name) : process.stdin, createWriteStream(path));
      const file = await open(path);
      const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0).finally(() => file.close());
      return new Input(stats ? name : "standard input", path, buffer.readUInt16BE() === 0x1f8b, scratch);
    } catch (error) {
      const code = errorCode(error);
      if (code === "ENOENT") throw new UserError(`${name} does not exist; check the path`);
      throw code === undefined ? error : new UserError(`cannot read ${name} (${code}); check its path and permissions`);
    }
  }

  /** The contents, unpacked. `onRead` hears what share of the file has been read. */
  async *chunks(onRead?: (share: number) => void): AsyncIterable<Buffer> {
    const { size } = statSync(this.path);
    const file = createReadStream(this.path, { highWaterMark: CHUNK_BYTES });
    const stream = this.isGzipped ? file.pipe(createGunzip({ chunkSize: CHUNK_BYTES })) : file;
    file.on("error", (error) => stream.destroy(error));
    try {
      for await (const chunk of stream) {
        onRead?.(file.bytesRead / size);
        yield chunk;
      }
    } catch (error) {
      if (errorCode(error) === "Z_BUF_ERROR") throw this.cutOff("its gzip data ends early");
      throw errorCode(error)?.startsWith("Z_") ? this.damaged(`gzip: ${(error as Error).message}`) : error;
    } finally {
      file.destroy();
    }
  }

  /** The first few KiB of the contents, or all there is. */
  async head(): Promise<Buffer> {
    let head = Buffer.alloc(0);
    for await (const chunk of this.chunks()) {
      head = Buffer.concat([head, chunk.subarray(0, HEAD_BYTES)]);
      if (head.length >= HEAD_BYTES) break;
    }
    return head;
  }

  /** The path of the unpacked contents, for a reader that seeks. */
  async plainFile(): Promise<string> {
    if (!this.isGzipped) return this.path;
    const path = join(this.scratch, "unpacked");
    await pipeline(this.chunks(), createWriteStream(path));
    return path;
  }

  cutOff(detail: string): UserError {
    return new UserError(`${this.name} is cut off: ${detail}; copy the whole file, or save it again`);
  }

  damaged(detail: string): UserError {
    return new UserError(`${this.name} is damaged (${detail}); copy it again, or save it again`);
  }

  /** `what` completes "FILE is". */
  foreign(what: string): UserError {
    return new UserError(
      `${this.name} is ${what}; give an Nsight Systems SQLite export, a PyTorch profiler trace or a PyTorch memory snapshot`,
    );
  }
}

/** What the readers of streams need of an input. */
export type Faults = Pick<Input, "cutOff" | "damaged" | "foreign">;
