import { statSync } from "node:fs";
import { fileStamp } from "../disk-cache.ts";
import type { Journal } from "./journal.ts";

/**
 * Text that stays the same only while the profile's rows do. A profile has none while it has captures to be read, or
 * files to be moved. The files' stamps stand in for the checksums that format version 1 lacks.
 */
export function fingerprintOf({ manifest, entries, files, unstored }: Journal): string | undefined {
  if (unstored.length > 0 || entries.some(({ settled }) => !settled)) return undefined;
  try {
    return JSON.stringify([manifest, entries, files.map(({ table, path }) => [table, fileStamp(statSync(path))])]);
  } catch {
    // Opening the profile reports the file.
    return undefined;
  }
}
