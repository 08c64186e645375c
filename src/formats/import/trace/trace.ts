import { counted } from "../../../analysis/units.ts";
import type { Database } from "../../../profile/database.ts";
import { idOfText } from "../../../profile/ids.ts";
import type { TableWriter } from "../../../profile/table-writer.ts";
import type { WarningCode } from "../../../warning-codes.ts";
import { Code } from "./code.ts";
import { STAGED, type StagedRow, type StagedTable } from "./staging.ts";
import { int } from "./values.ts";

type Cells = Record<string, string | number | boolean | null>;

const UNKNOWN_HOST = "unknown";

/** A process of the file. The importer sets what the file says of it. */
export class TracedProcess {
  host = UNKNOWN_HOST;
  pid = 0;
  rank: number | null = null;
  command = "";
  startNs = Number.POSITIVE_INFINITY;
  endNs = Number.NEGATIVE_INFINITY;
  /** By the file's own id. */
  readonly threads = new Map<string | number, { thread: number; tid: number; name: string }>();

  constructor(
    readonly id: number,
    private readonly trace: Trace,
  ) {}

  add<T extends StagedTable>(table: T, row: StagedRow<T>): void {
    const cells = row as Cells;
    cells.process_id = this.id;
    cells.sequence = this.trace.eventCount++;
    this.cover(cells.start_ns ?? cells.time_ns);
    this.cover(cells.end_ns);
    this.trace.add(table, row);
  }

  /** The process ran at this time. */
  cover(timeNs: unknown): void {
    if (typeof timeNs !== "number") return;
    this.startNs = Math.min(this.startNs, timeNs);
    this.endNs = Math.max(this.endNs, timeNs);
  }

  thread(id: string | number): number {
    const known = this.threads.get(id);
    if (!known) this.threads.set(id, { thread: this.threads.size, tid: int(id) ?? 0, name: "" });
    return known?.thread ?? this.threads.size - 1;
  }
}

/** What an importer has read. Its rows wait in the database, which spills to disk, as the tables read_NAME. */
export class Trace {
  /** When its times count from. They may be negative. */
  epochMs = 0;
  /** As in `gpu_recordings`. */
  readonly contents = { timeline: true, allKernels: true };
  /** Replaces the device of every kernel, copy and memset. */
  deviceOfAllWork: number | undefined;
  readonly code = new Code(this);
  readonly warnings = new Map<WarningCode, string>();
  readonly processes = new Map<number, TracedProcess>();
  eventCount = 0;
  private skippedCount = 0;

  private constructor(private readonly writers: Record<StagedTable, TableWriter>) {}

  static async create(database: Database): Promise<Trace> {
    const writers = {} as Record<StagedTable, TableWriter>;
    for (const table of Object.keys(STAGED) as StagedTable[]) {
      writers[table] = await database.createTable(`read_${table}`, STAGED[table], "shared");
    }
    return new Trace(writers);
  }

  /** `key` is any number that tells the file's processes apart. */
  process(key: number): TracedProcess {
    if (!this.processes.has(key)) this.processes.set(key, new TracedProcess(idOfText("imported", key), this));
    return this.processes.get(key)!;
  }

  add<T extends StagedTable>(table: T, row: StagedRow<T>): void {
    this.writers[table].add(row as Cells);
  }

  has(...tables: StagedTable[]): boolean {
    return tables.some((table) => this.writers[table].rowCount > 0);
  }

  /** Says what the file cannot tell. */
  warn(code: WarningCode, message: string): void {
    this.warnings.set(code, message);
  }

  /** Gives each warning that has a message. */
  warnOf(gaps: Partial<Record<WarningCode, string | false>>): void {
    for (const [code, message] of Object.entries(gaps)) if (message) this.warn(code as WarningCode, message);
  }

  /** No format has the pointers of a copy. */
  warnOfCopies(): void {
    if (!this.has("gpu_copies")) return;
    this.warn(
      "import-no-addresses",
      "The file has no addresses or shapes of copies, so repeated, strided, unaligned, dead and invalid ones cannot be found.",
    );
  }

  /** Leaves out events that make no sense. */
  skip(count = 1): void {
    this.skippedCount += count;
    const events = counted(this.skippedCount, "event");
    this.warn("import-skipped", `The totals leave out ${events} of the file, for want of a valid time, size or kind.`);
  }

  /** Makes the rows of these tables visible to queries. No more may be added to them. */
  close(tables: readonly StagedTable[]): void {
    for (const table of tables) this.writers[table].close();
  }
}
