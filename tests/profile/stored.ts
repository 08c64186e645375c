import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../../src/capture/finish/lock.ts";
import { commit as commitBatches, settledJournal } from "../../src/profile/commit.ts";
import { readJournal } from "../../src/profile/journal.ts";
import { readManifest, writeManifest } from "../../src/profile/manifest.ts";
import { FORMAT_VERSION, type Row, type RowSink, TABLES, type TableName } from "../../src/profile/schema.ts";
import { stageBatch } from "../../src/profile/stage-batch.ts";
import { scratch } from "../support/index.ts";

/** Rows by table. A column that is left out is null or, where it may not be, zero or empty. */
export type Rows = { [T in TableName]?: Partial<Row<T>>[] };

export const quiet = () => {};

/** That of every `emptyProfile`. */
export const ID = "0123456789abcdef";

export const journalOf = (folder: string) => readJournal({ folder, manifest: readManifest(folder) });

export function emptyProfile(name = "test.tidemark"): string {
  const folder = join(scratch(), name);
  mkdirSync(folder);
  const startedAt = "2025-01-01T00:00:00.000Z";
  writeManifest(folder, {
    format: "tidemark",
    version: FORMAT_VERSION,
    startedAt,
    jobId: "job",
    id: ID,
    trace: ["heap"],
  });
  return folder;
}

const BLANKS: Record<string, unknown> = { int: 0, long: 0, double: 0, text: "", bool: false };

/** Commits rows, and leaves the entry unsettled, as a reader that is killed just then does. */
export async function commit(folder: string, rows: Rows, captures: string[] = [], journal = journalOf(folder)) {
  const fill = (sink: RowSink) => {
    for (const table of Object.keys(rows) as TableName[]) {
      const blank = Object.entries(TABLES[table]).map(([column, type]) => [column, BLANKS[type] ?? null]);
      for (const row of rows[table]!) sink.add(table, { ...Object.fromEntries(blank), ...row });
    }
  };
  return withLock(folder, quiet, async (staging) => {
    const tables = await stageBatch(staging, fill, quiet);
    return commitBatches(journal, [{ folder: staging, tables, captures }]).length > 0;
  });
}

export async function store(rows: Rows, folder = emptyProfile()): Promise<string> {
  await commit(folder, rows);
  settledJournal(journalOf(folder));
  return folder;
}
