import { copyFileSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { Database } from "node-sqlite3-wasm";
import { UserError } from "../../../errors.ts";
import { memoize } from "../../../memoize.ts";
import { reachable } from "../../../reachable.ts";
import { ID_BITS } from "../../nsys-enums.ts";
import type { ImportJob } from "../importer.ts";
import { type Fields, text } from "../trace/values.ts";
import { type Cell, HEADER_BYTES, pageBytesOf, TableScanner } from "./table-scan.ts";

/** Between so many rows, signals are handled and progress is shown. */
const ROWS_AT_ONCE = 1 << 14;
/** 2001 and 2096. */
const [EARLIEST_DATE_NS, LATEST_DATE_NS] = [10n ** 18n, 4n * 10n ** 18n];
const IDS = 2 ** ID_BITS;

/** Global ids are too wide for a number. A row has them as `process`, which holds the machine and pid, and `tid`. */
const GLOBAL_IDS = ["globalTid", "globalPid", "globalVid"];

const TIMES = ["start", "end"];

const CONVERSIONS = {
  plain: (cell: Cell) => (typeof cell === "bigint" ? Number(cell) : cell),
  process: (id: Cell) =>
    typeof id === "bigint" ? Number(id >> BigInt(ID_BITS)) : id === null ? null : Math.floor(Number(id) / IDS),
  tid: (id: Cell) =>
    typeof id === "bigint" ? Number(BigInt.asUintN(ID_BITS, id)) : id === null ? null : Number(id) & (IDS - 1),
};

interface Table {
  rootPage: number;
  /** In lower case, in the order in which a row stores them. */
  columns: string[];
  /** The column that is stored as the row's id. */
  idColumn: string | undefined;
}

/** An SQLite export, in which any table and any column may be missing. */
export class ExportFile {
  /** Hears how many more rows have been read. */
  onRows: (count: number) => void = () => {};
  /** Is taken off the times of an export with --ts-normalize, which count from 1970 and are too wide for a number. */
  originNs: bigint | undefined;
  /** By name, in lower case. Views are left out, since they could be any query. */
  private readonly tables = new Map<string, Table>();

  private constructor(
    private readonly database: Database,
    private readonly scanner: TableScanner,
    private readonly job: ImportJob,
  ) {}

  static async read(job: ImportJob, use: (file: ExportFile) => Promise<void>): Promise<void> {
    const { Database, SQLite3Error } = await import("node-sqlite3-wasm");
    const path = await job.input.plainFile();
    checkWhole(job, path);
    // The library locks a file by making a folder beside it, where the user may not be able to write.
    const link = join(job.scratch, "export.sqlite");
    try {
      symlinkSync(reachable(resolve(path)), link);
    } catch {
      // Windows and some file systems refuse links.
      copyFileSync(path, link);
    }
    const database = new Database(link, { readOnly: true });
    const scanner = new TableScanner(path, job.head, job.input);
    try {
      // Only in this mode does it read a file that was last written with a write-ahead log.
      database.exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA trusted_schema = OFF");
      const file = new ExportFile(database, scanner, job);
      file.listTables();
      await use(file);
    } catch (error) {
      throw error instanceof SQLite3Error ? job.input.damaged(`SQLite: ${error.message}`) : error;
    } finally {
      scanner.close();
      database.close();
    }
  }

  has(table: string, column?: string): boolean {
    const columns = this.tables.get(table.toLowerCase())?.columns;
    return columns !== undefined && (column === undefined || columns.includes(column.toLowerCase()));
  }

  /** At least as many as it has, without reading them. */
  rowCount(table: string): number {
    return this.has(table) ? Number(this.database.get(`SELECT max(rowid) AS count FROM ${table}`)!.count) : 0;
  }

  readonly string = memoize((id: unknown): string | null =>
    typeof id === "number" && this.has("StringIds", "value")
      ? text(this.database.get("SELECT value FROM StringIds WHERE id = ?", [id])?.value)
      : text(id),
  );

  /** Visits each row. `columns` are separated by spaces; the table must have those that end in "!". */
  async each(table: string, columns: string, visit: (row: Fields) => void): Promise<void> {
    if (!this.has(table)) return;
    const { rootPage, columns: stored, idColumn } = this.tables.get(table.toLowerCase())!;
    const isWanted: boolean[] = [];
    const fields = columns.split(/\s+/).flatMap((word) => {
      const name = word.replace("!", "");
      const place = stored.indexOf(name.toLowerCase());
      if (place < 0 && name !== word)
        throw this.job.input.foreign(`an SQLite file whose ${table} has no column ${name}`);
      if (place < 0) return [];
      while (isWanted.length <= place) isWanted.push(false);
      isWanted[place] = true;
      const cell = stored[place] === idColumn ? "rowId" : `cells[${place}]`;
      return GLOBAL_IDS.includes(name)
        ? [`process: process(${cell})`, `tid: tid(${cell})`]
        : [`${name}: ${TIMES.includes(name) ? "time" : "plain"}(${cell})`];
    });
    // A literal is made several times faster than an object that is filled by name. No text of the file is in it.
    const make = new Function(
      "{ plain, time, process, tid }",
      "visit",
      `return (cells, rowId) => visit({ ${fields} });`,
    );
    let unreported = 0;
    for (const count of this.scanner.scan(rootPage, isWanted, make({ ...CONVERSIONS, time: this.time }, visit))) {
      unreported += count;
      if (unreported < ROWS_AT_ONCE) continue;
      this.onRows(unreported);
      unreported = 0;
      await breathe();
    }
    this.onRows(unreported);
  }

  private readonly time = (cell: Cell): unknown => {
    if (typeof cell !== "bigint" || cell < EARLIEST_DATE_NS || cell > LATEST_DATE_NS) return CONVERSIONS.plain(cell);
    this.originNs ??= cell - (cell % 1_000_000n);
    return Number(cell - this.originNs);
  };

  private listTables(): void {
    // A virtual column, whose `hidden` is 2, is not stored.
    const rows = this.database.all(
      `SELECT t.name AS "table", t.rootpage, c.name,
         c.pk = 1 AND upper(c.type) = 'INTEGER'
           AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk') AS is_id
       FROM sqlite_master t, pragma_table_xinfo(t.name) c
       WHERE t.type = 'table' AND t.rootpage > 0 AND c.hidden <> 2 ORDER BY c.cid`,
    );
    for (const row of rows) {
      const [name, column] = [`${row.table}`.toLowerCase(), `${row.name}`.toLowerCase()];
      const table = this.tables.get(name) ?? { rootPage: Number(row.rootpage), columns: [], idColumn: undefined };
      table.columns.push(column);
      if (row.is_id) table.idColumn = column;
      this.tables.set(name, table);
    }
  }
}

/** SQLite would call a file that is cut off malformed, and would not see a log that lies beside it. */
function checkWhole({ input, head }: ImportJob, path: string): void {
  const { size } = statSync(path);
  if (head.length < HEADER_BYTES) throw input.cutOff("it ends within SQLite's header");
  const hasPageCount = head.readUInt32BE(24) === head.readUInt32BE(92);
  const wholeBytes = pageBytesOf(head) * head.readUInt32BE(28);
  if (hasPageCount && size < wholeBytes) throw input.cutOff(`it has ${size} of its ${wholeBytes} bytes`);
  if (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size) {
    throw new UserError(`${input.name} has changes waiting in its -wal file; close the program that has it open`);
  }
}
