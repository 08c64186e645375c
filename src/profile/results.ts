/** From DuckDB's vectors to plain values. */
import {
  type DuckDBDataChunk,
  type DuckDBMaterializedResult,
  DuckDBTypeId,
  type DuckDBValueConverter,
  type JS,
  JSDuckDBValueConverter,
} from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import { isValid } from "./chunks.ts";
import type { Query, Result, ResultColumns } from "./typed-sql.ts";

const withPlainNumbers: DuckDBValueConverter<JS> = (value, type, converter) =>
  typeof value === "bigint" && type.toString().endsWith("INT")
    ? Number(value)
    : JSDuckDBValueConverter(value, type, converter);

const { BOOLEAN, INTEGER, BIGINT, HUGEINT, DOUBLE, VARCHAR } = DuckDBTypeId;
/** These need no converter, which costs more than reading them. */
const SIMPLE_TYPES = [BOOLEAN, INTEGER, BIGINT, HUGEINT, DOUBLE, VARCHAR];

export function* chunksOf(result: DuckDBMaterializedResult): Iterable<DuckDBDataChunk> {
  for (let index = 0; index < result.chunkCount; index++) yield result.getChunk(index);
}

/** The rows as objects, with integers as numbers. */
export function rowsOf(chunk: DuckDBDataChunk, names: string[]): Record<string, unknown>[] {
  const blank: Record<string, unknown> = Object.fromEntries(names.map((name) => [name, null]));
  const rows = Array.from({ length: chunk.rowCount }, () => ({ ...blank }));
  for (const [column, name] of names.entries()) {
    const vector = chunk.getColumnVector(column);
    const isSimple = SIMPLE_TYPES.includes(vector.type.typeId);
    for (let row = 0; row < rows.length; row++) {
      const value = vector.getItem(row);
      if (!isSimple) rows[row]![name] = withPlainNumbers(value, vector.type, withPlainNumbers);
      else rows[row]![name] = typeof value === "bigint" ? Number(value) : value;
    }
  }
  return rows;
}

/** Throws unless each value is what the query declared. */
export function checked<C extends ResultColumns>(rows: Record<string, unknown>[], query: Query<C>): Result<C>[] {
  for (const [name, { kind, isNullable }] of Object.entries(query.columns)) {
    for (const { [name]: value } of rows) {
      if (value === null ? isNullable : typeof value === kind) continue;
      const found = value === null ? "null" : value === undefined ? "missing" : `of type ${typeof value}`;
      throw new Error(`the column ${name} is declared as ${kind}, but is ${found}, in: ${query.sql.trim()}`);
    }
  }
  return rows as Result<C>[];
}

export function numbersOf(result: DuckDBMaterializedResult): Float64Array[] {
  if (result.columnTypes().some(({ typeId }) => typeId !== DOUBLE)) throw new Error("a column is not a DOUBLE");
  const columns = result.columnNames().map(() => new Float64Array(result.rowCount));
  let start = 0;
  for (const { chunk, rowCount } of chunksOf(result)) {
    for (const [column, values] of columns.entries()) {
      const vector = duckdb.data_chunk_get_vector(chunk, column);
      const data = duckdb.vector_get_data(vector, rowCount * values.BYTES_PER_ELEMENT);
      new Uint8Array(values.buffer, start * values.BYTES_PER_ELEMENT).set(data);
      const validity: Uint8Array | null = duckdb.vector_get_validity(vector, Math.ceil(rowCount / 8));
      for (let row = 0; validity && row < rowCount; row++) if (!isValid(validity, row)) values[start + row] = 0;
    }
    start += rowCount;
  }
  return columns;
}
