import { type Bytes, readUpTo } from "../elf/bytes.ts";
import { Form } from "./constants.ts";

const LENGTH_OF_64_BIT_FORMAT = 0xffffffff;

export function corrupt(): never {
  throw new Error("its debug data is corrupt");
}

const FORMS_BY_BYTES = {
  0: [Form.flagPresent, Form.implicitConst],
  1: [Form.data1, Form.flag, Form.ref1, Form.strx1, Form.addrx1],
  2: [Form.data2, Form.ref2, Form.strx2, Form.addrx2],
  3: [Form.strx3, Form.addrx3],
  4: [Form.data4, Form.ref4, Form.strx4, Form.addrx4],
  8: [Form.addr, Form.data8, Form.ref8, Form.refSig8, Form.dwarf2RefAddr],
  16: [Form.data16],
};
const OFFSET_FORMS = [Form.strp, Form.refAddr, Form.secOffset, Form.lineStrp, Form.gnuRefAlt, Form.gnuStrpAlt];
const AS_AN_OFFSET = -2;
const FORM_BYTES = new Int8Array(Form.gnuStrpAlt + 1).fill(-1);
for (const [bytes, forms] of Object.entries(FORMS_BY_BYTES)) for (const form of forms) FORM_BYTES[form] = Number(bytes);
for (const form of OFFSET_FORMS) FORM_BYTES[form] = AS_AN_OFFSET;

/** The size of a value of this form, or -1 if it varies. */
export function fixedBytes(form: number, offsetBytes: number): number {
  const bytes = FORM_BYTES[form] ?? -1;
  return bytes === AS_AN_OFFSET ? offsetBytes : bytes;
}

/** Reads DWARF's encodings from a buffer. Reading past the end throws. */
export class Cursor {
  readonly buffer: Buffer;
  at: number;
  /** 4, or 8 in the 64-bit format. */
  offsetBytes = 4;

  constructor(buffer: Buffer, at = 0) {
    this.buffer = buffer;
    this.at = at;
  }

  get atEnd(): boolean {
    return this.at >= this.buffer.length;
  }

  byte(): number {
    return this.buffer[this.at++] ?? corrupt();
  }

  /** Exact below 2^53. */
  unsigned(bytes: number): number {
    const start = this.skip(bytes);
    let value = 0;
    for (let at = this.at - 1; at >= start; at--) value = value * 256 + this.buffer[at]!;
    return value;
  }

  offset(): number {
    return this.unsigned(this.offsetBytes);
  }

  uleb(): number {
    const first = this.byte();
    return first < 0x80 ? first : this.longUleb(first - 0x80);
  }

  sleb(): number {
    const start = this.at;
    const value = this.uleb();
    return this.buffer[this.at - 1]! & 0x40 ? value - 128 ** (this.at - start) : value;
  }

  string(): string {
    const end = this.buffer.indexOf(0, this.at);
    if (end < 0) corrupt();
    return this.buffer.toString("utf8", this.skip(end + 1 - this.at), end);
  }

  /** Returns where the skipped bytes start. */
  skip(bytes: number): number {
    const start = this.at;
    this.at += bytes;
    if (this.at > this.buffer.length) corrupt();
    return start;
  }

  /** Reads the length that begins a unit or table, and returns where that ends. */
  initialLength(): number {
    let length = this.unsigned(4);
    this.offsetBytes = length === LENGTH_OF_64_BIT_FORMAT ? 8 : 4;
    if (this.offsetBytes === 8) length = this.unsigned(8);
    return this.at + length;
  }

  /** Reads one value. For a block or an inline string, that is its position in the buffer. */
  value(form: number): number {
    const bytes = fixedBytes(form, this.offsetBytes);
    return bytes < 0 ? this.varyingValue(form) : this.unsigned(bytes);
  }

  varyingValue(form: number): number {
    switch (form) {
      case Form.udata:
      case Form.refUdata:
      case Form.strx:
      case Form.addrx:
      case Form.loclistx:
      case Form.rnglistx:
      case Form.gnuAddrIndex:
      case Form.gnuStrIndex:
        return this.uleb();
      case Form.sdata:
        return this.sleb();
      case Form.string: {
        const start = this.at;
        while (this.byte() !== 0);
        return start;
      }
      case Form.block:
      case Form.exprloc:
        return this.skip(this.uleb());
      case Form.block1:
        return this.skip(this.byte());
      case Form.block2:
        return this.skip(this.unsigned(2));
      case Form.block4:
        return this.skip(this.unsigned(4));
      default:
        throw new Error(`its debug data uses unknown form 0x${form.toString(16)}`);
    }
  }

  private longUleb(low: number): number {
    for (let value = low, scale = 128; scale < 2 ** 133; scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    return corrupt();
  }
}

/** The size of the unit or table at `offset`, its length field included. */
export function tableBytes(section: Bytes, offset: number): number {
  return new Cursor(readUpTo(section, offset, 12)).initialLength();
}
