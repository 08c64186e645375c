import { statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { Database } from "node-sqlite3-wasm";
import { UserError } from "../../../errors.ts";
import { ID_BITS } from "../../nsys-enums.ts";
import type { ImportJob } from "../importer.ts";
import { remembering } from "../trace/code.ts";
import { type Fields, text } from "../trace/values.ts";

const PAGE_ROWS = 4096;
const HEADER_BYTES = 100;

/** Global ids are too wide for a number. A row has them as `process`, which holds the machine and pid, and `tid`. */
const GLOBAL_IDS = ["globalTid", "globalPid", "globalVid"];

/** An SQLite export, in which any table and any column may be missing. */
export class ExportFile {
  /** Hears how many more rows have been read. */
  onRows: (count: number) => void = () => {};
  /** The columns of each table, all in lower case. Views are left out, since they could be any query. */
  private readonly tables = new Map<string, Set<string>>();

  private constructor(
    private readonly database: Database,
    private readonly job: ImportJob,
  ) {}

  static async read(job: ImportJob, use: (file: ExportFile) => Promise<void>): Promise<void> {
    const { Database, SQLite3Error } = await import("node-sqlite3-wasm");
    const path = await job.input.plainFile();
    checkWhole(job, path);
    // The library locks a file by making a folder beside it, where the user may not be able to write.
    const link = join(job.scratch, "export.sqlite");
    symlinkSync(resolve(path), link);
    const database = new Database(link, { readOnly: true });
    try {
      // Only in this mode does it read a file that was last written with a write-ahead log.
      database.exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF");
      const file = new ExportFile(database, job);
      file.listTables();
      await use(file);
    } catch (error) {
      throw error instanceof SQLite3Error ? job.input.damaged(`SQLite: ${error.message}`) : error;
    } finally {
      database.close();
    }
  }

  has(table: string, column?: string): boolean {
    const columns = this.tables.get(table.toLowerCase());
    return columns !== undefined && (column === undefined || columns.has(column.toLowerCase()));
  }

  /** At least as many as it has, without reading them. */
  rowCount(table: string): number {
    return this.has(table) ? Number(this.database.get(`SELECT max(rowid) AS count FROM ${table}`)!.count) : 0;
  }

  readonly string = remembering((id: unknown): string | null =>
    typeof id === "number" && this.has("StringIds", "value")
      ? text(this.database.get("SELECT value FROM StringIds WHERE id = ?", [id])?.value)
      : text(id),
  );

  /** Visits each row. `columns` are separated by spaces; the table must have those that end in "!". */
  async each(table: string, columns: string, visit: (row: Fields) => void): Promise<void> {
    if (!this.has(table)) return;
    const cells = columns.split(/\s+/).flatMap((word): [string, string][] => {
      const name = word.replace("!", "");
      if (this.has(table, name)) {
        if (!GLOBAL_IDS.includes(name)) return [[name, `"${name}"`]];
        return [
          ["process", `"${name}" >> ${ID_BITS}`],
          ["tid", `"${name}" & ${2 ** ID_BITS - 1}`],
        ];
      }
      if (name !== word) throw this.job.input.foreign(`an SQLite file whose ${table} has no column ${name}`);
      return [];
    });
    // A page of rows as one JSON text is several times quicker than a call into WebAssembly for each cell.
    const page = `SELECT json_group_array(json_object(${cells.map(([name, value]) => `'${name}', ${value}`)})) AS json,
      count(*) AS count, max(id_of_row) AS last
      FROM (SELECT rowid AS id_of_row, * FROM ${table} WHERE rowid > ? ORDER BY rowid LIMIT ${PAGE_ROWS})`;
    for (let after: number | bigint = Number.NEGATIVE_INFINITY; ; await breathe()) {
      const { json, count, last } = this.database.get(page, [after]) as { json: string; count: number; last: number };
      for (const row of JSON.parse(json)) visit(row);
      this.onRows(count);
      if (count < PAGE_ROWS) return;
      if (last <= after) throw this.job.input.damaged(`the rows of ${table} are out of order`);
      after = last;
    }
  }

  private listTables(): void {
    const rows = this.database.all(
      `SELECT t.name AS "table", c.name FROM sqlite_master t, pragma_table_info(t.name) c
       WHERE t.type = 'table' AND t.rootpage > 0`,
    );
    for (const row of rows) {
      const table = `${row.table}`.toLowerCase();
      this.tables.set(table, (this.tables.get(table) ?? new Set<string>()).add(`${row.name}`.toLowerCase()));
    }
  }
}

/** SQLite would call a file that is cut off malformed, and would not see a log that lies beside it. */
function checkWhole({ input, head }: ImportJob, path: string): void {
  const { size } = statSync(path);
  if (head.length < HEADER_BYTES) throw input.cutOff("it ends within SQLite's header");
  const pageBytes = head.readUInt16BE(16) === 1 ? 65536 : head.readUInt16BE(16);
  const hasPageCount = head.readUInt32BE(24) === head.readUInt32BE(92);
  const wholeBytes = pageBytes * head.readUInt32BE(28);
  if (hasPageCount && size < wholeBytes) throw input.cutOff(`it has ${size} of its ${wholeBytes} bytes`);
  if (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size) {
    throw new UserError(`${input.name} has changes waiting in its -wal file; close the program that has it open`);
  }
}
