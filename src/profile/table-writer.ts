import { type DuckDBAppender, DuckDBDataChunk } from "@duckdb/node-api";
import { ChunkPacker, type Columns, fillVectors, vectorTypes } from "./chunks.ts";

export type { Columns };

/** Appends rows to a table. */
export class TableWriter extends ChunkPacker {
  constructor(
    private readonly appender: DuckDBAppender,
    columns: Columns,
  ) {
    const vectors = DuckDBDataChunk.create(vectorTypes(columns));
    super(columns, (chunk) => {
      vectors.reset();
      fillVectors(vectors, chunk);
      appender.appendDataChunk(vectors);
    });
  }

  /** Makes the rows visible to queries. */
  close(): void {
    this.flush();
    this.appender.closeSync();
  }
}
