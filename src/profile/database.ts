import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type DuckDBConnection,
  type DuckDBDataChunk,
  DuckDBInstance,
  type DuckDBMaterializedResult,
  DuckDBTableFunction,
  ResultReturnType,
  StatementType,
} from "@duckdb/node-api";
import { UserError } from "../errors.ts";
import { type Chunk, type Columns, fillVectors, vectorTypes } from "./chunks.ts";
import { chunksOf, numbersOf, rowsOf } from "./results.ts";
import { sqlType } from "./sql.ts";
import { TableWriter } from "./table-writer.ts";

export type Parameters = Record<string, string | number | boolean | null>;

/** Gets the chance to replace an engine's error with one that names its cause. */
type Diagnosis = (error: Error) => Promise<Error>;

const MISTAKE = /(?:Parser|Binder|Catalog) Error/;
const EXTENSION_STATEMENTS = [StatementType.LOAD, StatementType.UPDATE_EXTENSIONS];

const locks = new WeakMap<DuckDBInstance, Promise<unknown>>();

interface Settings {
  diagnose?: Diagnosis;
  /** For work that is small or cannot be shared, where more threads would only wait for each other. */
  oneThread?: boolean;
}

/** One connection to an in-memory DuckDB. Its temporary tables and views are its own. */
export class Database {
  private constructor(
    private readonly instance: DuckDBInstance,
    private readonly connection: DuckDBConnection,
    private readonly ownsInstance: boolean,
    private readonly diagnose: Diagnosis,
  ) {}

  static async create({ diagnose = async (error) => error, oneThread }: Settings = {}): Promise<Database> {
    const instance = await DuckDBInstance.create(":memory:", {
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
      ...(oneThread && { threads: "1" }),
      temp_directory: join(tmpdir(), `tidemark-spill-${crypto.randomUUID()}`),
    });
    return new Database(instance, await instance.connect(), true, diagnose);
  }

  async connect(): Promise<Database> {
    return new Database(this.instance, await this.instance.connect(), false, this.diagnose);
  }

  async run(sql: string, parameters?: Parameters): Promise<DuckDBMaterializedResult> {
    try {
      return await this.connection.run(sql, parameters);
    } catch (error) {
      throw await this.explained(error as Error);
    }
  }

  /** The rows as objects, with integers as numbers. */
  async rows<T>(sql: string, parameters?: Parameters): Promise<T[]> {
    const result = await this.run(sql, parameters);
    const names = result.deduplicatedColumnNames();
    return Array.from(chunksOf(result), (chunk) => rowsOf<T>(chunk, names)).flat();
  }

  /** Runs statements that a person wrote, and returns the last one's result. None may install or load an extension. */
  async runUsersSql(sql: string): Promise<DuckDBMaterializedResult> {
    await this.lockSettings();
    try {
      const statements = await this.connection.extractStatements(sql);
      let result: DuckDBMaterializedResult | undefined;
      for (let index = 0; index < statements.count; index++) {
        const statement = await statements.prepare(index);
        if (EXTENSION_STATEMENTS.includes(statement.statementType)) {
          throw new UserError("extensions cannot be installed or loaded; read the Parquet files with DuckDB itself");
        }
        result = await statement.run();
      }
      return result!;
    } catch (error) {
      throw await this.explained(error as Error);
    }
  }

  /** For millions of rows: one array per column. Every column must be a DOUBLE. A null is 0. */
  async numbers(sql: string): Promise<Float64Array[]> {
    return numbersOf(await this.run(sql));
  }

  /** For more rows than memory holds: as `rows`, a part at a time. The connection runs nothing else meanwhile. */
  async *stream<T>(sql: string): AsyncIterable<T[]> {
    let names: string[] = [];
    for await (const chunk of this.chunks(sql, (columns) => (names = columns))) {
      yield rowsOf<T>(chunk, names);
    }
  }

  /** As `stream`, in the engine's own columns. */
  async *chunks(sql: string, onNames?: (columns: string[]) => unknown): AsyncIterable<DuckDBDataChunk> {
    try {
      const result = await this.connection.stream(sql);
      onNames?.(result.columnNames());
      yield* result;
      // A stream that fails ends as a whole one does, but for this.
      if (result.returnType === ResultReturnType.INVALID) throw new Error("IO Error: the query failed midway");
    } catch (error) {
      throw await this.explained(error as Error);
    }
  }

  /** Replaces any table of that name. A `shared` one is seen by every connection. */
  async createTable(name: string, columns: Columns, scope: "temporary" | "shared"): Promise<TableWriter> {
    const definitions = Object.entries(columns).map(([column, type]) => `"${column}" ${sqlType(type)}`);
    const temporary = scope === "temporary";
    await this.run(`CREATE OR REPLACE ${temporary ? "TEMP" : ""} TABLE ${name} (${definitions.join(", ")})`);
    return new TableWriter(await this.connection.createAppender(name, "main", temporary ? "temp" : "memory"), columns);
  }

  /** A query, to be run once, that empties `chunks`. It is several times quicker than filling a table and reading that. */
  queryOf(name: string, columns: Columns, chunks: Chunk[]): string {
    const names = Object.keys(columns);
    chunks.reverse();
    const source = DuckDBTableFunction.create({
      name,
      bindFunction(call) {
        for (const [index, type] of vectorTypes(columns).entries()) call.addResultColumn(names[index]!, type);
      },
      initFunction() {},
      mainFunction: (_, vectors) => fillVectors(vectors, chunks.pop() ?? { rowCount: 0, columns: [] }),
    });
    this.connection.registerTableFunction(source);
    source.destroySync();
    return `SELECT ${names.map((column) => `"${column}"::${sqlType(columns[column]!)} AS "${column}"`)} FROM ${name}()`;
  }

  /** The lock is the instance's, and refuses even to be set again. */
  private async lockSettings(): Promise<void> {
    if (!locks.has(this.instance)) locks.set(this.instance, this.run("SET lock_configuration = true"));
    await locks.get(this.instance);
  }

  /** A diagnosis may read every file, which a mistake in the SQL does not call for. */
  private async explained(error: Error): Promise<Error> {
    return error instanceof UserError || MISTAKE.test(error.message) ? error : this.diagnose(error);
  }

  close(): void {
    this.connection.closeSync();
    if (this.ownsInstance) this.instance.closeSync();
  }
}
