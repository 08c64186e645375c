import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { UserError } from "../errors.ts";
import {
  type FieldType,
  fieldBytes,
  type PlacedRecord,
  RECORD_HEADER_BYTES,
  type RecordOf,
  SCALAR_BYTES,
  type Scalar,
  WORD_BYTES,
} from "./record-type.ts";
import { RECORDS, type RecordName } from "./records/index.ts";

export type CaptureRecord<N extends RecordName> = RecordOf<(typeof RECORDS)[N]>;

/** A capture starts with this word, its container version and the length of its layout, then the layout as JSON. */
const MAGIC = "TIDEMARK";
const CONTAINER_VERSION = 1;
const PREAMBLE_BYTES = 16;
const BLOB_HEADER_BYTES = 8;
const LARGEST_READ = 1 << 30;

/** The file is no capture, or is damaged beyond reading. */
export class CaptureError extends UserError {}

/** The records of one capture, read by name through the layout stored in the file. */
export class CaptureFile {
  private readonly layout = new Map<string, PlacedRecord>();
  private readonly refsByKind = new Map<number, number[]>();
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
    for (const record of this.parseLayout(layoutEnd)) this.layout.set(record.name, record);
    this.index(Math.ceil(layoutEnd / WORD_BYTES) * WORD_BYTES);
  }

  get bytes(): number {
    return this.data.length;
  }

  /** All complete records of a kind, in the order of their positions. */
  *all<N extends RecordName>(name: N): Generator<CaptureRecord<N>> {
    const decode = this.decoder(name);
    for (const ref of this.refsByKind.get(this.layout.get(name)?.kind ?? 0) ?? []) yield decode(ref);
  }

  first<N extends RecordName>(name: N): CaptureRecord<N> | undefined {
    return this.all(name).next().value ?? undefined;
  }

  /** The bytes that follow a record's fields. */
  tail(name: RecordName, ref: number): Buffer {
    const start = ref * WORD_BYTES;
    const end = start + this.data.readUInt16LE(start + 2) * WORD_BYTES;
    return this.data.subarray(start + this.layout.get(name)!.bytes, end);
  }

  private parseLayout(end: number): PlacedRecord[] {
    try {
      const records: PlacedRecord[] = JSON.parse(this.data.toString("utf8", PREAMBLE_BYTES, end));
      const fits = (record: PlacedRecord): boolean =>
        record.fields.every(({ offset, type }) => offset >= 0 && offset + fieldBytes(type) <= record.bytes);
      if (records.every(fits)) return records;
    } catch {
      // Reported below, like any other damage to the layout.
    }
    throw new CaptureError(`${this.path} is damaged: its record layout cannot be read`);
  }

  /** Space that was reserved but never written is zero, and is skipped a word at a time. */
  private index(start: number): void {
    const { data } = this;
    const bytesByKind = new Map([...this.layout.values()].map((record) => [record.kind, record.bytes]));
    for (const kind of bytesByKind.keys()) this.refsByKind.set(kind, []);
    for (let at = start; at + RECORD_HEADER_BYTES <= data.length; ) {
      const kind = data.readUInt16LE(at);
      const bytes = data.readUInt16LE(at + 2) * WORD_BYTES;
      if (at + bytes > data.length) {
        this.truncated = true;
        return;
      }
      if (kind !== 0 && bytes >= (bytesByKind.get(kind) ?? Number.POSITIVE_INFINITY)) {
        this.refsByKind.get(kind)!.push(at / WORD_BYTES);
      }
      at += bytes || WORD_BYTES;
    }
  }

  /** A field that the capture's layout lacks reads as zero or empty. */
  private decoder<N extends RecordName>(name: N): (ref: number) => CaptureRecord<N> {
    const stored = this.layout.get(name)?.fields ?? [];
    const readers = Object.entries<FieldType>(RECORDS[name]).map(([field, type]) => {
      const placed = stored.find((candidate) => candidate.name === field);
      return placed
        ? { field, offset: placed.offset, read: this.reader(placed.type, this.data) }
        : { field, offset: -1, read: this.reader(type, Buffer.alloc(fieldBytes(type))) };
    });
    return (ref) => {
      const record: Record<string, unknown> = { ref };
      for (const { field, offset, read } of readers) record[field] = read(offset < 0 ? 0 : ref * WORD_BYTES + offset);
      return record as CaptureRecord<N>;
    };
  }

  private reader(type: FieldType, data: Buffer): (at: number) => unknown {
    if (typeof type === "string") return this.scalarReader(type, data);
    if ("array" in type) {
      const read = this.scalarReader(type.array, data);
      const step = SCALAR_BYTES[type.array];
      return (at) => {
        const values = [];
        for (let i = 0; i < type.length; i++) values.push(read(at + i * step));
        return values;
      };
    }
    if ("chars" in type) return (at) => data.toString("utf8", at, at + type.chars).split("\0")[0];
    return (at) => type.values[data[at]!] ?? type.values[0];
  }

  private scalarReader(type: Scalar, data: Buffer): (at: number) => unknown {
    switch (type) {
      case "u8":
        return (at) => data[at];
      case "u16":
        return (at) => data.readUInt16LE(at);
      case "i32":
        return (at) => data.readInt32LE(at);
      case "u64":
        return (at) => readU64(data, at);
      case "i64":
        return (at) => data.readInt32LE(at + 4) * 2 ** 32 + data.readUInt32LE(at);
      case "f64":
        return (at) => data.readDoubleLE(at);
      case "text":
        return (at) => this.blob(data.readUInt32LE(at)).toString("utf8");
      case "bytes":
        return (at) => this.blob(data.readUInt32LE(at));
      default:
        return (at) => data.readUInt32LE(at);
    }
  }

  private blob(ref: number): Buffer {
    const start = ref * WORD_BYTES + BLOB_HEADER_BYTES;
    if (ref === 0 || start > this.data.length) return Buffer.alloc(0);
    return this.data.subarray(start, start + this.data.readUInt32LE(start - 4));
  }
}

/** Exact up to 2^53. */
export function readU64(data: Buffer, at: number): number {
  return data.readUInt32LE(at + 4) * 2 ** 32 + data.readUInt32LE(at);
}
