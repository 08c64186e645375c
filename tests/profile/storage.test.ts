import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openProfile } from "../../src/capture/finish/open-profile.ts";
import { settle, store as storeBatches } from "../../src/profile/commit.ts";
import { Database } from "../../src/profile/database.ts";
import { Profile } from "../../src/profile/profile.ts";
import { commit, emptyProfile, ID, journalOf, quiet, store } from "./stored.ts";

async function rows(folder: string, sql: string) {
  const profile = await openProfile(folder, quiet);
  return profile.database.rows(sql).finally(() => profile.close());
}

const warning = (code: string) => ({ warnings: [{ code }], phases: [{ name: code }] });
const BOTH = "SELECT code FROM warnings UNION ALL SELECT name FROM phases ORDER BY 1";

test("values come back as they went in, across chunks", async () => {
  const frames = Array.from({ length: 5000 }, (_, index) => ({
    frame_id: 2 ** 53 - 1 - index,
    function: `f'"\n\0数据😀${"x".repeat(index % 40)}`,
    file: index % 3 ? null : "",
    line: index % 2 ? null : index,
  }));
  const folder = await store({ frames, failures: [{ max_bytes: 2 ** 64 }] });
  expect(await rows(folder, "SELECT frame_id, function, file, line FROM frames ORDER BY 1 DESC")).toEqual(frames);
  expect(await rows(folder, "SELECT max_bytes FROM failures")).toEqual([{ max_bytes: 2 ** 63 - 1024 }]);
});

test("a table without rows is empty, a missing column is null, and an unknown one is ignored", async () => {
  const folder = emptyProfile();
  const batch = join(folder, "batch");
  mkdirSync(batch);
  const database = await Database.create();
  await database.run(`COPY (SELECT 'old' AS code, 1 AS novelty) TO '${batch}/warnings.parquet'`);
  database.close();
  storeBatches(journalOf(folder), [{ folder: batch, tables: ["warnings"], captures: [] }]);
  expect(await rows(folder, "FROM warnings")).toEqual([
    { process_id: null, code: "old", message: null, subject: null },
  ]);
  expect(await rows(folder, "FROM sites")).toEqual([]);
});

test("a table's folder holds only Parquet, with the schema's types", async () => {
  const folder = await store(warning("b"), await store(warning("a")));
  expect(readdirSync(join(folder, "warnings")).map((name) => name.endsWith(".parquet"))).toEqual([true, true]);
  expect(await rows(folder, `SELECT column_type FROM (DESCRIBE FROM '${folder}/warnings/*.parquet')`)).toEqual(
    ["BIGINT", "VARCHAR", "VARCHAR", "VARCHAR"].map((column_type) => ({ column_type })),
  );
});

test("a batch counts once, wherever its settling was cut short", async () => {
  const folder = emptyProfile();
  mkdirSync(join(folder, "captures"));
  writeFileSync(join(folder, `captures/a.${ID}.capture`), "replaced by the batch");
  await commit(folder, warning("a"), [`a.${ID}.capture`]);
  const [entry] = journalOf(folder).entries;
  const withoutSettling = async () => {
    const profile = await Profile.load(journalOf(folder));
    return profile.database.rows(BOTH).finally(() => profile.close());
  };
  const once = [{ code: "a" }, { code: "a" }];
  expect(await withoutSettling()).toEqual(once);
  mkdirSync(join(folder, "phases"));
  renameSync(join(folder, `journal/${ID}/1/phases.parquet`), join(folder, "phases", entry!.file));
  expect(await withoutSettling()).toEqual(once);
  expect(await rows(folder, BOTH)).toEqual(once);
  expect(readdirSync(join(folder, "captures"))).toEqual([]);
  settle(journalOf(folder), entry!);
  expect(await rows(folder, BOTH)).toEqual(once);
});

test("of two readers that finish the same captures, one commits", async () => {
  const folder = emptyProfile();
  const seen = journalOf(folder);
  expect(await commit(folder, warning("a"), [], seen)).toBe(true);
  expect(await commit(folder, warning("b"), [], seen)).toBe(false);
  expect(await rows(folder, "SELECT code FROM warnings")).toEqual([{ code: "a" }]);
  expect(readdirSync(join(folder, "journal", ID))).toEqual(["1"]);
});

test("a frame that two batches describe is read once, at its best", async () => {
  const folder = await store({ frames: [{ frame_id: 1, function: "app+0x10" }] });
  await store({ frames: [{ frame_id: 1, function: "main", line: 3 }] }, folder);
  expect(await rows(folder, "SELECT function FROM frames")).toEqual([{ function: "main" }]);
});

test.each(["it's [1]*?", "code=7", "数据 {a,b}", "back\\slash"])("a folder may be named %s", async (name) => {
  expect(await rows(await store(warning("a"), emptyProfile(name)), "SELECT code FROM warnings")).toEqual([
    { code: "a" },
  ]);
});

test("a file that goes while the profile is open is not called damaged", async () => {
  // A small table would be in memory by then.
  const profile = await openProfile(await store(warning(randomBytes(50_000).toString("hex"))), quiet);
  rmSync(join(profile.folder, "warnings"), { recursive: true });
  await expect(profile.database.rows(BOTH).finally(() => profile.close())).rejects.toThrow("open the profile again");
});

test("a cut or lost file is named, never skipped", async () => {
  const folder = await store(warning("a"));
  const file = join(folder, "warnings", journalOf(folder).entries[0]!.file);
  writeFileSync(file, readFileSync(file).subarray(0, 100));
  await expect(rows(folder, BOTH)).rejects.toThrow(`${file} is damaged`);
  rmSync(file);
  await expect(rows(folder, BOTH)).rejects.toThrow(`${file} is missing`);
});
