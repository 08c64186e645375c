import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "../../../profile/database.ts";
import { TABLES, type TableName } from "../../../profile/schema.ts";
import { readParquet, sqlText, sqlType } from "../../../profile/sql.ts";
import { runBounded } from "./engine.ts";

const MOMENTS = ["start_ns", "end_ns", "time_ns", "peak_ns", "first_ns", "last_ns"];

/** Writes the tables of a new profile from queries. Each can then be read by its name, with the file's own times. */
export class TableStore {
  /** Those that have rows. */
  readonly written: TableName[] = [];

  constructor(
    readonly database: Database,
    private readonly folder: string,
    /** Is added to every moment, so that none is negative. */
    private readonly shiftNs: number,
    private readonly onWritten: () => void,
  ) {}

  /** The query's other columns are ignored, and those that it lacks are null. */
  async write(table: TableName, query: string, order?: string): Promise<void> {
    const columns = Object.entries(TABLES[table]).map(([name, type]) => ({ name, type: sqlType(type) }));
    const shifted = (byNs: number): string[] =>
      columns.map(({ name, type }) => {
        // The time of a total is a duration.
        const shift = MOMENTS.includes(name) && table !== "gpu_totals" ? ` + ${byNs}` : "";
        return `("${name}"${shift})::${type} AS "${name}"`;
      });
    const blank = `SELECT ${columns.map(({ name, type }) => `NULL::${type} AS "${name}"`)} WHERE false`;
    const path = join(this.folder, `${table}.parquet`);
    const copied = await runBounded(
      this.database,
      `
      COPY (SELECT ${shifted(this.shiftNs)} FROM (${blank} UNION ALL BY NAME
        FROM (${query})) ${order ? `ORDER BY ${order}` : ""})
      TO ${sqlText(path)} (FORMAT parquet, COMPRESSION zstd)`,
    );
    const hasRows = copied > 0;
    if (hasRows) this.written.push(table);
    else rmSync(path);
    const stored = hasRows ? `SELECT ${shifted(-this.shiftNs)} FROM ${readParquet([path])}` : blank;
    await this.database.run(`CREATE VIEW ${table} AS ${stored}`);
    this.onWritten();
  }

  async writeRows(table: TableName, rows: Record<string, string | number | boolean | null>[]): Promise<void> {
    const writer = await this.database.createTable(`read_${table}`, TABLES[table], "shared");
    for (const row of rows) writer.add(row);
    writer.close();
    await this.write(table, `FROM read_${table}`);
  }
}
