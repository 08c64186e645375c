import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { UserError } from "../errors.ts";
import { Layout } from "./layout.ts";
import { RECORD_HEADER_BYTES, type RecordOf, WORD_BYTES } from "./record-type.ts";
import type { RECORDS, RecordName } from "./records/index.ts";

export type CaptureRecord<N extends RecordName> = RecordOf<(typeof RECORDS)[N]>;

/** A capture starts with this word, its container version and the length of its layout, then the layout as JSON. */
const MAGIC = "TIDEMARK";
const CONTAINER_VERSION = 1;
const PREAMBLE_BYTES = 16;
const LARGEST_READ = 1 << 30;

/** The file is no capture, or is damaged beyond reading. */
export class CaptureError extends UserError {}

/** The records of one capture, read by name through the layout stored in the file. */
export class CaptureFile {
  private readonly layout: Layout;
  private readonly view: DataView;
  private readonly refsByKind: number[][] = [];
  /** The file ends inside a record. */
  truncated = false;

  /** `maxBytes` reads only the start of the file, which is enough for its Writer and Process records. */
  static read(path: string, maxBytes = Number.POSITIVE_INFINITY): CaptureFile {
    const file = openSync(path, "r");
    try {
      const data = Buffer.alloc(Math.min(fstatSync(file).size, maxBytes));
      for (let done = 0, got = 1; done < data.length && got > 0; done += got) {
        got = readSync(file, data, done, Math.min(data.length - done, LARGEST_READ), done);
      }
      return new CaptureFile(data, path);
    } finally {
      closeSync(file);
    }
  }

  constructor(
    private readonly data: Buffer,
    readonly path: string,
  ) {
    if (data.length < PREAMBLE_BYTES || data.toString("latin1", 0, MAGIC.length) !== MAGIC) {
      throw new CaptureError(`${path} is not a capture, or its process died before writing to it`);
    }
    if (data.readUInt32LE(8) > CONTAINER_VERSION) {
      throw new UserError(`${path} was recorded by a newer Tidemark; upgrade Tidemark to read it`);
    }
    const layoutEnd = PREAMBLE_BYTES + data.readUInt32LE(12);
    const layout = Layout.parse(data.subarray(PREAMBLE_BYTES, layoutEnd));
    if (!layout) throw new CaptureError(`${path} is damaged: its record layout cannot be read`);
    this.layout = layout;
    this.view = new DataView(data.buffer, data.byteOffset, data.length);
    this.index(Math.ceil(layoutEnd / WORD_BYTES) * WORD_BYTES);
  }

  get bytes(): number {
    return this.data.length;
  }

  /** All complete records of a kind, in the order of their positions. */
  *all<N extends RecordName>(name: N): Generator<CaptureRecord<N>> {
    const { data, view, layout } = this;
    const refs = this.refsByKind[layout.records.get(name)?.kind ?? 0];
    if (!refs) return;
    const decode = layout.decoder(name);
    for (let index = 0; index < refs.length; index++) yield decode(data, view, refs[index]!) as CaptureRecord<N>;
  }

  first<N extends RecordName>(name: N): CaptureRecord<N> | undefined {
    return this.all(name).next().value ?? undefined;
  }

  /** The bytes that follow a record's fields. */
  tail(name: RecordName, ref: number): Buffer {
    const start = ref * WORD_BYTES;
    const end = start + this.data.readUInt16LE(start + 2) * WORD_BYTES;
    return this.data.subarray(start + this.layout.records.get(name)!.bytes, end);
  }

  /** Space that was reserved but never written is zero, and is skipped a word at a time. */
  private index(start: number): void {
    const { view, refsByKind } = this;
    const { bytesByKind } = this.layout;
    const end = view.byteLength;
    for (let at = start; at + RECORD_HEADER_BYTES <= end; ) {
      const kind = view.getUint16(at, true);
      const bytes = view.getUint16(at + 2, true) * WORD_BYTES;
      if (at + bytes > end) {
        this.truncated = true;
        return;
      }
      if (bytesByKind[kind] !== 0 && bytes >= bytesByKind[kind]!) {
        refsByKind[kind] ??= [];
        refsByKind[kind].push(at / WORD_BYTES);
      }
      at += bytes || WORD_BYTES;
    }
  }
}

/** Exact up to 2^53. */
export function readU64(data: Buffer, at: number): number {
  return data.readUInt32LE(at + 4) * 2 ** 32 + data.readUInt32LE(at);
}
