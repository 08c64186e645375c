import type { TableName } from "./schema.ts";

type Upgrade = Partial<Record<TableName, (relation: string) => string>>;

/**
 * Entry N reads the tables of format version N + 1 as those of the next version. Files are never rewritten.
 * A new table or column needs neither an entry nor a new version: older profiles read it as empty or null.
 */
const UPGRADES: Upgrade[] = [
  // Version 2 changed the journal and the names of files, and no table.
  {},
];

/** A relation in today's format, given one stored in `version`. */
export function upgraded(table: TableName, relation: string, version: number): string {
  return UPGRADES.slice(version - 1).reduce((older, upgrade) => upgrade[table]?.(older) ?? older, relation);
}
