/**
 * Reads the rows of an SQLite table from its pages, as sqlite.org/fileformat.html describes them. Through the library,
 * which is WebAssembly, a row costs ten times as much, and an export has tens of millions.
 */
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import type { Faults } from "../streams/input.ts";

/** An integer is a bigint only where a number would not be exact. A blob is null. */
export type Cell = number | bigint | string | null;

/** Gets the values of a row by their place in it. The array is used again for the next row. */
export type RowVisitor = (cells: readonly Cell[], rowId: number) => void;

export const HEADER_BYTES = 100;
const INTERIOR_PAGE = 5;
const LEAF_PAGE = 13;
const LONGEST_ROW = 64 << 20;
/** The bytes of a value, by its serial type. From 12 on, types are blobs and texts, and give their own length. */
const VALUE_BYTES = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0];

export function pageBytesOf(header: Buffer): number {
  return header.readUInt16BE(16) === 1 ? 65536 : header.readUInt16BE(16);
}

export class TableScanner {
  private readonly descriptor: number;
  private readonly pageBytes: number;
  /** Without what extensions reserve at a page's end. */
  private readonly usableBytes: number;
  private readonly pageCount: number;
  /** A sound table has each page once, so one that needs more pages than the file has goes in circles. */
  private pagesLeft = 0;
  /** Where `varint` reads next. */
  private at = 0;

  /** The library, which reads only UTF-8 too, judges `header` before anything is scanned. */
  constructor(
    path: string,
    header: Buffer,
    private readonly faults: Faults,
  ) {
    this.descriptor = openSync(path, "r");
    this.pageBytes = pageBytesOf(header);
    this.usableBytes = this.pageBytes - header[20]!;
    this.pageCount = Math.floor(fstatSync(this.descriptor).size / this.pageBytes);
  }

  /** Visits the rows in the order of their ids, and yields after each page how many it had. */
  *scan(rootPage: number, isWanted: readonly boolean[], visit: RowVisitor): Iterable<number> {
    const page = Buffer.alloc(this.pageBytes);
    const cells: Cell[] = isWanted.map(() => null);
    this.pagesLeft = this.pageCount;
    for (const waiting = [rootPage]; waiting.length > 0; ) {
      this.readPage(waiting.pop()!, page);
      const count = page.readUInt16BE(3);
      if (12 + 2 * count > page.length || waiting.length > this.pageCount) throw this.malformed();
      if (page[0] === INTERIOR_PAGE) {
        waiting.push(page.readUInt32BE(8));
        for (let index = count - 1; index >= 0; index--)
          waiting.push(this.word(page, page.readUInt16BE(12 + 2 * index)));
      } else if (page[0] === LEAF_PAGE) {
        for (let index = 0; index < count; index++) {
          visit(cells, this.readRow(page, page.readUInt16BE(8 + 2 * index), isWanted, cells));
        }
        yield count;
      } else throw this.malformed();
    }
  }

  close(): void {
    closeSync(this.descriptor);
  }

  /** Fills `cells`, and returns the row's id. */
  private readRow(page: Buffer, start: number, isWanted: readonly boolean[], cells: Cell[]): number {
    this.at = start;
    const length = this.varint(page);
    const rowId = this.varint(page);
    const data = length > this.usableBytes - 35 ? this.joinOverflow(page, length) : page;
    const end = this.at + length;
    const typesEnd = this.at + this.varint(data);
    if (end > data.length || typesEnd > end) throw this.malformed();
    for (let column = 0, at = typesEnd; column < isWanted.length; column++) {
      // Rows that are older than a column lack it.
      const type = this.at < typesEnd ? this.varint(data) : 0;
      const next = at + (type < 12 ? VALUE_BYTES[type]! : Math.floor((type - 12) / 2));
      if (next > end) throw this.malformed();
      if (isWanted[column]) cells[column] = this.value(type, data, at, next);
      at = next;
    }
    return rowId;
  }

  private value(type: number, data: Buffer, start: number, end: number): Cell {
    if (type >= 1 && type <= 6) {
      let value = (data[start]! << 24) >> 24;
      for (let at = start + 1; at < end; at++) value = value * 256 + data[at]!;
      return type < 6 || Number.isSafeInteger(value) ? value : data.readBigInt64BE(start);
    }
    if (type === 8 || type === 9) return type - 8;
    if (type === 7) return data.readDoubleBE(start);
    return type > 12 && type % 2 === 1 ? data.toString("utf8", start, end) : null;
  }

  /** A long row has its start in its own page, and the rest in a chain of others. */
  private joinOverflow(page: Buffer, length: number): Buffer {
    const { usableBytes, at } = this;
    if (length > LONGEST_ROW) throw this.faults.foreign("an SQLite file with a row of over 64 MiB");
    const least = Math.floor(((usableBytes - 12) * 32) / 255) - 23;
    const filling = least + ((length - least) % (usableBytes - 4));
    const local = filling <= usableBytes - 35 ? filling : least;
    const row = Buffer.alloc(length);
    const more = Buffer.alloc(this.pageBytes);
    let next = this.word(page, at + local);
    for (let filled = page.copy(row, 0, at, at + local); filled < length; next = more.readUInt32BE(0)) {
      this.readPage(next, more);
      filled += more.copy(row, filled, 4, usableBytes);
    }
    this.at = 0;
    return row;
  }

  private varint(data: Buffer): number {
    const first = data[this.at++] ?? 0;
    if (first < 0x80) return first;
    let value = first & 0x7f;
    for (let count = 1; count < 8; count++) {
      const byte = data[this.at++] ?? 0;
      value = value * 128 + (byte & 0x7f);
      if (byte < 0x80) return value;
    }
    return value * 256 + (data[this.at++] ?? 0);
  }

  private word(page: Buffer, at: number): number {
    if (at + 4 > page.length) throw this.malformed();
    return page.readUInt32BE(at);
  }

  /** The first page is the list of tables, and belongs to none of them. */
  private readPage(number: number, page: Buffer): void {
    if (number < 2 || number > this.pageCount || this.pagesLeft-- === 0) throw this.malformed();
    readSync(this.descriptor, page, 0, this.pageBytes, (number - 1) * this.pageBytes);
  }

  private malformed(): Error {
    return this.faults.damaged("SQLite: a table's pages do not fit together");
  }
}
