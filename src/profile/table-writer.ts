import { BOOLEAN, DOUBLE, type DuckDBAppender, DuckDBDataChunk, type DuckDBVector, VARCHAR } from "@duckdb/node-api";
import type { ColumnType } from "./schema.ts";

export type Columns = Readonly<Record<string, ColumnType>>;

/** DuckDB's vector size. */
const CHUNK_ROWS = 2048;
/** The largest double that fits a BIGINT. A failed request can be larger: malloc(-1). */
const LARGEST_LONG = 2 ** 63 - 1024;

/** Appends rows to a table a chunk at a time. Numbers travel as doubles, which spares a BigInt for each. */
export class TableWriter {
  rowCount = 0;
  private readonly names: string[];
  private chunk: DuckDBDataChunk | undefined;
  private vectors: DuckDBVector[] = [];
  private filled = 0;

  constructor(
    private readonly appender: DuckDBAppender,
    private readonly columns: Columns,
  ) {
    this.names = Object.keys(columns);
  }

  add(row: Readonly<Record<string, string | number | boolean | null>>): void {
    if (this.filled === 0) this.startChunk();
    const { names, vectors, filled } = this;
    for (let column = 0; column < names.length; column++) {
      const value = row[names[column]!] ?? null;
      vectors[column]!.setItem(filled, typeof value === "number" && value > LARGEST_LONG ? LARGEST_LONG : value);
    }
    this.rowCount++;
    if (++this.filled === CHUNK_ROWS) this.flush();
  }

  /** Makes the rows visible to queries. */
  close(): void {
    this.flush();
    this.appender.closeSync();
  }

  private startChunk(): void {
    this.chunk ??= DuckDBDataChunk.create(
      Object.values(this.columns).map((type) =>
        type.startsWith("text") ? VARCHAR : type.startsWith("bool") ? BOOLEAN : DOUBLE,
      ),
    );
    const { chunk } = this;
    chunk.reset();
    chunk.rowCount = CHUNK_ROWS;
    this.vectors = this.names.map((_, column) => chunk.getColumnVector(column));
  }

  private flush(): void {
    if (!this.chunk || this.filled === 0) return;
    for (const vector of this.vectors) vector.flush();
    this.chunk.rowCount = this.filled;
    this.appender.appendDataChunk(this.chunk);
    this.filled = 0;
  }
}
