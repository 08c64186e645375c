import { join } from "node:path";
import type { Database } from "./database.ts";
import { type Row, type RowSink, TABLES, type TableName } from "./schema.ts";
import { sqlText } from "./sql.ts";
import type { TableWriter } from "./table-writer.ts";

export const TABLE_NAMES = Object.keys(TABLES) as TableName[];

const IMPOSSIBLE_NUMBERS: Row<"warnings"> = {
  process_id: null,
  code: "capture-damaged",
  message: "a capture holds impossible numbers, so the figures of its process cannot be trusted",
};

/** Rows that join a profile together. They are held in memory, to be written as Parquet or queried where they are. */
export class Batch implements RowSink {
  private constructor(
    private readonly database: Database,
    private readonly writers: Record<TableName, TableWriter>,
  ) {}

  /** A database holds one batch at a time. */
  static async collect(database: Database, fill: (sink: RowSink) => Promise<void> | void): Promise<Batch> {
    const writers = {} as Record<TableName, TableWriter>;
    for (const table of TABLE_NAMES) {
      writers[table] = await database.createTable(batchTable(table), TABLES[table], "shared");
      writers[table].toleratesDamage = true;
    }
    const batch = new Batch(database, writers);
    try {
      await fill(batch);
    } finally {
      const { warnings, ...others } = writers;
      for (const writer of Object.values(others)) writer.close();
      if (Object.values(others).some((writer) => writer.sawImpossible)) warnings.add(IMPOSSIBLE_NUMBERS);
      warnings.close();
    }
    return batch;
  }

  add<T extends TableName>(table: T, row: Row<T>): void {
    this.writers[table].add(row);
  }

  /** The tables that have rows. */
  get tables(): TableName[] {
    return TABLE_NAMES.filter((table) => this.writers[table].rowCount > 0);
  }

  /** Writes FOLDER/TABLE.parquet. */
  async write(table: TableName, folder: string): Promise<string> {
    const path = join(folder, `${table}.parquet`);
    await this.database.run(`COPY ${batchTable(table)} TO ${sqlText(path)} (FORMAT parquet, COMPRESSION zstd)`);
    return path;
  }
}

export function batchTable(table: TableName): string {
  return `batch_${table}`;
}
