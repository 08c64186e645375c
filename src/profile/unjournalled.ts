/** In format version 1, imports and the Spark job wrote tables without a journal. Only their names tell those files. */
import type { ListedFile } from "./folder.ts";
import type { Manifest } from "./manifest.ts";

const IMPORTED = "imported.parquet";
const SPARK_PART = /^part-\d{5}-[0-9a-f-]{36}-c000\.\w+\.parquet$/;
const SPARK_MARK = /^(_SUCCESS|\.(_SUCCESS|part-.*\.parquet)\.crc)$/;
/** The job always wrote these, which a user's own use of Spark would not. Late symbols replace neither. */
const SPARK_TABLES = ["processes", "peaks"];

export const isImportOfVersion1 = ({ id, jobId }: Manifest): boolean => !id && jobId.startsWith("import-");

export const importedFiles = (listed: ListedFile[]): ListedFile[] => listed.filter(({ name }) => name === IMPORTED);

export function sparkFiles(listed: ListedFile[]): ListedFile[] {
  const parts = listed.filter(({ name }) => SPARK_PART.test(name));
  return SPARK_TABLES.every((name) => parts.some(({ table }) => table === name)) ? parts : [];
}

/** What Spark wrote beside its tables' files. */
export function sparkMarks(listed: ListedFile[]): ListedFile[] {
  return sparkFiles(listed).length > 0 ? listed.filter(({ name }) => SPARK_MARK.test(name)) : [];
}
