import { UserError } from "../errors.ts";
import type { Database } from "../profile/database.ts";
import type { Profile } from "../profile/profile.ts";
import type { TableName } from "../profile/schema.ts";
import { COUNTED_SPACES, DRIVER_SPACES, hasBlocks, SPACES, type Space } from "../profile/spaces.ts";
import { sqlList } from "../profile/sql.ts";
import { flag, number, text, typed } from "../profile/typed-sql.ts";
import type { Progress } from "../progress.ts";
import type { WarningCode } from "../warning-codes.ts";
import { assignBlame, judgeInstalledCode } from "./blame/blame.ts";
import type { Border } from "./blame/ownership.ts";
import { CallTree } from "./call-tree.ts";
import { type Cells, loadCells } from "./cells.ts";
import { lacksOf } from "./lacking.ts";
import { hideOldSecrets } from "./old-secrets.ts";
import { type Process, type ProcessFilter, selectProcesses } from "./processes.ts";

export interface SelectionOptions extends ProcessFilter, Border {
  device?: number;
  /** Patterns in LeakSanitizer's syntax. */
  suppressions?: string[];
}

/** The call tree, the blame, the sites, and the question that follows. */
const STEPS = 4;

const ALWAYS_STORED_SITES = 500_000;
const STORED_SITES_PER_STACK = 8;

/** The tables besides `sites` that have stacks, and whether those are of calls to a GPU's driver. */
const STACK_TABLES: [TableName, boolean][] = [
  ["gpu_totals", true],
  ["gpu_allocations", true],
  ["gpu_refused_copies", true],
  ["gpu_refused_calls", true],
  ["gpu_graphs", true],
  ["access_blocks", true],
  ["access_work", true],
  ["numa_touches", false],
  ["numa_accesses", false],
  ["unjoined_threads", false],
  ["holders", false],
];

function blamedStacks(profile: Profile): string {
  const others = STACK_TABLES.filter(([table]) => profile.mayHave(table)).map(
    ([table, onGpu]) => `UNION ALL SELECT process_id, stack_id, ${onGpu} FROM ${table} WHERE stack_id IS NOT NULL`,
  );
  return `SELECT DISTINCT stack_id::DOUBLE, on_gpu::DOUBLE
    FROM (SELECT process_id, stack_id, space IN ${sqlList(DRIVER_SPACES)} AS on_gpu FROM sites ${others.join(" ")})
    SEMI JOIN selected_processes USING (process_id)`;
}

/**
 * The processes and the GPU that a question is about. It reads no stack, so it opens at once on a profile of any size.
 *
 * Its connection sees the profile's tables and these, so scopes of one profile do not disturb each other:
 *   selected_processes  `processes`, narrowed, with the endings that their parents saw
 *   selected_peaks      `peaks`, narrowed; `largest` marks the one row of each space that gives its peak
 */
export class Scope {
  protected constructor(
    readonly profile: Profile,
    readonly options: SelectionOptions,
    readonly database: Database,
    readonly processes: Process[],
    /** The spaces that have any rows. */
    readonly spaces: Space[],
    /** When the profile's first process began, selected or not. The times that people read and type count from here. */
    readonly originNs: number,
    readonly cells: Cells,
    /** The metrics that an imported file cannot tell. */
    readonly lacks: string[],
  ) {}

  static async create(profile: Profile, options: SelectionOptions = {}): Promise<Scope> {
    const database = await profile.database.connect();
    try {
      await hideOldSecrets(database);
      const processes = await selectProcesses(database, options);
      const spaces = await selectPeaks(database, options.device);
      const originNs = await database.value(number("coalesce(min(start_ns), 0)"), "FROM processes");
      const cells: Cells = profile.mayHave("cells") ? await loadCells(database) : new Map();
      const isImported = processes.some(({ ending }) => ending === "imported");
      const codes = isImported
        ? await database.select(typed`SELECT ${{ code: text<WarningCode>() }} FROM warnings`)
        : [];
      return new Scope(profile, options, database, processes, spaces, originNs, cells, lacksOf(codes));
    } catch (error) {
      database.close();
      throw error;
    }
  }

  get startNs(): number {
    return this.processes[0]?.startNs ?? 0;
  }

  get endNs(): number {
    return this.processes.reduce((end, process) => Math.max(end, process.endNs), 0);
  }

  /** Whether a space's figures come from sampling. */
  isEstimated(space: Space): boolean {
    if (!hasBlocks(space)) return true;
    return this.processes.some(
      ({ sampleBytes, objectSampleBytes }) =>
        (space === "heap" && sampleBytes) || (space === "custom" && objectSampleBytes),
    );
  }

  close(): void {
    this.database.close();
  }
}

/**
 * A scope with its stacks, and whom to blame in them. Most analyses take one. Its connection also sees:
 *   selected_sites      `sites`, narrowed, with their `blame` and `resizes`, leaks, and share of the peak
 *   locations           the call tree's locations
 */
export class Selection extends Scope {
  private constructor(
    { profile, options, database, processes, spaces, originNs, cells, lacks }: Scope,
    readonly tree: CallTree,
    /** False if no stack is blamed on the user's code. It costs no query, like `Profile.mayHave`. */
    readonly hasUsersCode: boolean,
    /** Also true where installed code is judged for leaks and growth. */
    readonly hasJudgedCode: boolean,
  ) {
    super(profile, options, database, processes, spaces, originNs, cells, lacks);
  }

  static override async create(
    profile: Profile,
    options: SelectionOptions = {},
    progress?: Progress,
  ): Promise<Selection> {
    const scope = await Scope.create(profile, options);
    const { database } = scope;
    try {
      const tree = await CallTree.load(profile, database);
      progress?.("Analysing", 1, STEPS);
      const hasUsersCode = await assignBlame(scope, tree, blamedStacks(profile));
      const hasJudgedCode = hasUsersCode || (await judgeInstalledCode(database));
      progress?.("Analysing", 2, STEPS);
      await selectSites(scope);
      progress?.("Analysing", 3, STEPS);
      return new Selection(scope, tree, hasUsersCode, hasJudgedCode);
    } catch (error) {
      scope.close();
      throw error;
    }
  }
}

/** A table that has a process, space and device, narrowed to the selection. */
export function selected(table: string): string {
  return `(SELECT t.* FROM ${table} t SEMI JOIN selected_peaks g ON ${sameGauge("t", "g")})`;
}

export function sameGauge(a: string, b: string): string {
  return `${a}.process_id = ${b}.process_id AND ${a}.space = ${b}.space AND ${a}.device IS NOT DISTINCT FROM ${b}.device`;
}

/** Choosing a GPU leaves the host's spaces in. */
async function selectPeaks(database: Database, device: number | undefined): Promise<Space[]> {
  await database.run(
    `CREATE OR REPLACE TEMP TABLE selected_peaks AS
     SELECT *, row_number() OVER (PARTITION BY space ORDER BY peak_bytes DESC, process_id, device) = 1 AS largest
     FROM peaks SEMI JOIN selected_processes USING (process_id)
     ${device === undefined ? "" : "WHERE device IS NULL OR device = $device"}`,
    device === undefined ? undefined : { device },
  );
  const rows = await database.select(typed`
    SELECT ${{ space: text<Space>().orNull, device: number().orNull }} FROM selected_peaks
     UNION SELECT NULL, device FROM gpu_totals SEMI JOIN selected_processes USING (process_id)`);
  if (device !== undefined && !rows.some((row) => row.device === device)) {
    throw new UserError(`nothing was allocated on device ${device}; \`tidemark report\` lists the devices in use`);
  }
  return SPACES.filter((space) => rows.some((row) => row.space === space));
}

/** A stored row takes 400 bytes. A large job has millions, but few stacks, so that joining them anew costs little. */
async function selectSites({ database, processes, profile }: Scope): Promise<void> {
  const most = `${ALWAYS_STORED_SITES} + ${STORED_SITES_PER_STACK} * (SELECT count(*) FROM blame)`;
  const isLargeJob =
    processes.length > STORED_SITES_PER_STACK &&
    (await database.value(flag(`count(*) > ${most}`), "FROM sites SEMI JOIN selected_processes USING (process_id)"));
  await database.run(
    `CREATE TEMP ${isLargeJob ? "VIEW" : "TABLE"} selected_sites AS ${selectedSites(profile.mayHave("pool_sites"))}`,
  );
}

const LOSSES = ["lost_count", "lost_bytes", "indirect_count", "indirect_bytes", "dependent_bytes"];
/** Multiplying keeps a null. */
const unlessSuppressed = (column: string): string => `s.${column} * (b.suppression IS NULL)::INT AS ${column}`;

const IS_SAMPLED =
  "s.space = 'heap' AND p.sample_bytes NOTNULL OR s.space = 'custom' AND p.object_sample_bytes NOTNULL";
const IS_COUNTED = `s.space IN ${sqlList(COUNTED_SPACES)}`;
/** Pages that were resident at the last count were not left unfreed. */
const UNFREED_BYTES = `if(${IS_COUNTED}, 0, s.bytes - s.freed_bytes)`;
/** A framework keeps its pool's segments to the end on purpose. What the program left in them is in the `pool` space. */
const IS_RESERVED = `s.space = 'device' AND p.ending = 'exit' AND reserve.site NOTNULL`;
const mayLeak = (hasPools: boolean): string => `b.suppression IS NULL ${hasPools ? `AND NOT (${IS_RESERVED})` : ""}`;
const RESERVES = `LEFT JOIN (SELECT DISTINCT process_id, site FROM pool_sites) reserve
  ON reserve.process_id = s.process_id AND reserve.site = s.site`;

const selectedSites = (hasPools: boolean): string => `
  SELECT s.* REPLACE (if(g.largest, s.at_peak_bytes, 0) AS at_peak_bytes, ${LOSSES.map(unlessSuppressed)}),
    s.at_peak_bytes AS at_gauge_peak_bytes, g.peak_bytes AS gauge_peak_bytes,
    if(${mayLeak(hasPools)}, s.count - s.freed_count, 0) AS leaked_count,
    if(${mayLeak(hasPools)}, ${UNFREED_BYTES}, 0) AS leaked_bytes,
    if(b.suppression IS NULL, 0, s.count - s.freed_count) AS suppressed_count,
    if(b.suppression IS NULL, 0, ${UNFREED_BYTES}) AS suppressed_bytes,
    b.* EXCLUDE (stack_id, on_gpu), r.* EXCLUDE (process_id, site),
    p.host, p.pid, p.rank, p.ending, ${IS_SAMPLED} OR ${IS_COUNTED} AS estimated
  FROM sites s
  JOIN selected_peaks g ON ${sameGauge("s", "g")}
  JOIN selected_processes p ON p.process_id = s.process_id
  JOIN blame b ON b.stack_id = s.stack_id AND b.on_gpu = (s.space IN ${sqlList(DRIVER_SPACES)})
  ${hasPools ? RESERVES : ""}
  LEFT JOIN resizes r ON r.process_id = s.process_id AND r.site = s.site`;
