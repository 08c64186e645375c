import { DOUBLE, type DuckDBAppender, DuckDBDataChunk, VARCHAR } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import type { ColumnType } from "./schema.ts";

export type Columns = Readonly<Record<string, ColumnType>>;
type AnyRow = Readonly<Record<string, string | number | boolean | null>>;

/** Numbers and flags travel as doubles, which spares a BigInt for each, and NaN stands for null. */
type Values = Float64Array | (string | null)[];

/** DuckDB's vector size. */
const CHUNK_ROWS = 2048;
/** The largest double that fits a BIGINT. A failed request can be larger: malloc(-1). */
const LARGEST_LONG = 2 ** 63 - 1024;
/** 36 years, and small enough that a few times can be added. */
const LARGEST_TIME = 2 ** 60;

/** Sizes are subtracted from each other. Only a refused request can honestly be larger. */
const LARGEST_SIZE = 2 ** 60;
const isSize = (name: string): boolean => name.endsWith("bytes") && name !== "max_bytes";

function largestIn(name: string, type: ColumnType): number {
  if (type.startsWith("int")) return 2 ** 31 - 1;
  return type.startsWith("long") && name.endsWith("_ns") ? LARGEST_TIME : LARGEST_LONG;
}

/** Appends rows to a table a chunk at a time. A thousand ranks bring millions, so it fills DuckDB's vectors itself. */
export class TableWriter {
  rowCount = 0;
  /** Cut times and small numbers to fit, rather than fail. Not for an importer's times, which may count from 1970. */
  toleratesDamage = false;
  /** A number was cut in that way. */
  sawImpossible = false;
  private buffer: { chunk: DuckDBDataChunk; values: Values[]; put(row: AnyRow, at: number): void } | undefined;
  private filled = 0;

  constructor(
    private readonly appender: DuckDBAppender,
    private readonly columns: Columns,
  ) {}

  add(row: AnyRow): void {
    this.buffer ??= makeBuffer(this.columns);
    this.buffer.put(row, this.filled);
    this.rowCount++;
    if (++this.filled === CHUNK_ROWS) this.flush();
  }

  /** Makes the rows visible to queries. */
  close(): void {
    this.flush();
    this.appender.closeSync();
  }

  private flush(): void {
    const { buffer, filled } = this;
    if (!buffer || filled === 0) return;
    const { chunk, values } = buffer;
    chunk.reset();
    chunk.rowCount = filled;
    for (const [index, [name, type]] of Object.entries(this.columns).entries()) {
      const column = values[index]!;
      const largest = this.toleratesDamage ? largestIn(name, type) : LARGEST_LONG;
      if (!Array.isArray(column) && clamp(column, filled, largest) && largest < LARGEST_LONG) this.sawImpossible = true;
      if (!Array.isArray(column) && this.toleratesDamage && isSize(name)) clamp(column, filled, LARGEST_SIZE);
      const vector = duckdb.data_chunk_get_vector(chunk.chunk, index);
      const nulls = Array.isArray(column) ? copyTexts(column, filled, vector) : copyNumbers(column, filled, vector);
      if (!nulls) continue;
      duckdb.vector_ensure_validity_writable(vector);
      duckdb.copy_data_to_vector_validity(vector, 0, nulls.buffer, 0, nulls.byteLength);
    }
    this.appender.appendDataChunk(chunk);
    this.filled = 0;
  }
}

function makeBuffer(columns: Columns): NonNullable<TableWriter["buffer"]> {
  const isText = Object.values(columns).map((type) => type.startsWith("text"));
  const values = isText.map((text) => (text ? new Array(CHUNK_ROWS).fill(null) : new Float64Array(CHUNK_ROWS)));
  // Code of its own for each table reads a row several times faster than a loop over the columns' names.
  const stores = Object.keys(columns).map(
    (name, index) => `c${index}[at] = row[${JSON.stringify(name)}] ?? ${isText[index] ? "null" : "NaN"};`,
  );
  const make = new Function(...values.map((_, index) => `c${index}`), `return (row, at) => { ${stores.join("")} };`);
  return {
    chunk: DuckDBDataChunk.create(isText.map((text) => (text ? VARCHAR : DOUBLE))),
    values,
    put: make(...values),
  };
}

/** A bit for each row, set where it has a value. */
type Validity = Uint8Array<ArrayBuffer>;

function withNull(validity: Validity | undefined, row: number): Validity {
  const bits = validity ?? new Uint8Array(CHUNK_ROWS / 8).fill(0xff);
  bits[row >> 3]! &= ~(1 << (row & 7));
  return bits;
}

/** Returns whether any number was changed. */
function clamp(numbers: Float64Array, count: number, largest: number): boolean {
  let changed = false;
  for (let row = 0; row < count; row++) {
    if (Math.abs(numbers[row]!) > largest) {
      numbers[row] = Math.sign(numbers[row]!) * largest;
      changed = true;
    }
  }
  return changed;
}

function copyNumbers(numbers: Float64Array, count: number, vector: duckdb.Vector): Validity | undefined {
  let validity: Validity | undefined;
  for (let row = 0; row < count; row++) {
    if (Number.isNaN(numbers[row])) validity = withNull(validity, row);
  }
  duckdb.copy_data_to_vector(vector, 0, numbers.buffer as ArrayBuffer, 0, count * numbers.BYTES_PER_ELEMENT);
  return validity;
}

/** In the C API's duckdb_string_t, a text of up to 12 bytes follows its 32-bit length in place, padded with zeros. */
const SLOT_BYTES = 16;
const SHORT_ASCII = /^[ -~]{0,12}$/;
const slots = Buffer.alloc(CHUNK_ROWS * SLOT_BYTES);
const slotWords = new Uint32Array(slots.buffer);

function copyTexts(texts: (string | null)[], count: number, vector: duckdb.Vector): Validity | undefined {
  let validity: Validity | undefined;
  const long: number[] = [];
  slots.fill(0);
  for (let row = 0, lastShort = -1; row < count; row++) {
    const text = texts[row]!;
    if (text === null) validity = withNull(validity, row);
    else if (lastShort >= 0 && text === texts[lastShort]) {
      for (let word = 0; word < 4; word++) slotWords[4 * row + word] = slotWords[4 * lastShort + word]!;
    } else if (SHORT_ASCII.test(text)) {
      slotWords[4 * row] = slots.write(text, row * SLOT_BYTES + 4, "latin1");
      lastShort = row;
    } else long.push(row);
  }
  duckdb.copy_data_to_vector(vector, 0, slots.buffer, 0, count * SLOT_BYTES);
  for (const row of long) duckdb.vector_assign_string_element(vector, row, texts[row]!);
  return validity;
}
