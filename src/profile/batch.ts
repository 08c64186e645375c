import { sum } from "d3-array";
import type { StoredWarning } from "../warning-codes.ts";
import { type Chunk, ChunkPacker, LARGEST_LONG } from "./chunks.ts";
import type { Database } from "./database.ts";
import { type ColumnType, type Row, type RowSink, TABLES, type TableName } from "./schema.ts";
import { warningRow } from "./warning-rows.ts";

export const TABLE_NAMES = Object.keys(TABLES) as TableName[];

const IMPOSSIBLE_NUMBERS: StoredWarning = {
  code: "capture-damaged",
  message: "a capture holds impossible numbers, so the figures of its process cannot be trusted",
};

/** 36 years, and small enough that a few times can be added. */
const LARGEST_TIME = 2 ** 60;
/** Sizes are subtracted from each other. Only a refused request can honestly be larger. */
const LARGEST_SIZE = 2 ** 60;

/** The limit that only a damaged capture passes, if the column has one. */
function largestPossible(name: string, type: ColumnType): number | undefined {
  if (type.startsWith("int")) return 2 ** 31 - 1;
  return type.startsWith("long") && name.endsWith("_ns") ? LARGEST_TIME : undefined;
}

const largestIn = (name: string, type: ColumnType): number =>
  largestPossible(name, type) ?? (name.endsWith("bytes") && name !== "max_bytes" ? LARGEST_SIZE : LARGEST_LONG);

const SMALL_ROWS = 1_500_000;

interface Held {
  table: TableName;
  packer: ChunkPacker;
  chunks: Chunk[];
}

/** Rows that join a profile together. They are held in memory, to be written as Parquet or queried where they are. */
export class Batch implements RowSink {
  private readonly held = new Map<TableName, Held>();
  /** Rows come in long runs for one table. */
  private latest: Held | undefined;

  private constructor() {}

  static async collect(fill: (sink: RowSink) => Promise<void> | void): Promise<Batch> {
    const batch = new Batch();
    await fill(batch);
    batch.flush();
    if (batch.tables.some((table) => batch.sawImpossible(table))) batch.add("warnings", warningRow(IMPOSSIBLE_NUMBERS));
    batch.flush();
    return batch;
  }

  add<T extends TableName>(table: T, row: Row<T>): void {
    if (this.latest?.table !== table) this.latest = this.held.get(table) ?? this.begin(table);
    this.latest.packer.add(row);
  }

  /** The tables that have rows. */
  get tables(): TableName[] {
    return TABLE_NAMES.filter((table) => this.held.has(table));
  }

  get isSmall(): boolean {
    return sum(this.held.values(), ({ packer }) => packer.rowCount) < SMALL_ROWS;
  }

  /** One that can be drained apart from this. They share the rows' memory. */
  copy(): Batch {
    const copy = new Batch();
    for (const [table, held] of this.held) copy.held.set(table, { ...held, chunks: [...held.chunks] });
    return copy;
  }

  /** A query for a table's rows, which gives them up as it runs. A database takes each `name` once. */
  drain(table: TableName, database: Database, name: string = table): string {
    return database.queryOf(`drain_${name}`, TABLES[table], this.held.get(table)!.chunks);
  }

  private begin(table: TableName): Held {
    const chunks: Chunk[] = [];
    const packer = new ChunkPacker(TABLES[table], (chunk) => chunks.push(chunk), largestIn);
    return this.held.set(table, { table, packer, chunks }).get(table)!;
  }

  private flush(): void {
    for (const { packer } of this.held.values()) packer.flush();
  }

  private sawImpossible(table: TableName): boolean {
    const { cut } = this.held.get(table)!.packer;
    return Object.entries(TABLES[table]).some(([name, type]) => cut.has(name) && largestPossible(name, type));
  }
}
