// A profile that is copied over another gives the source's figures, or is refused.
import { cpSync, existsSync, mkdirSync, readdirSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { CaptureFile } from "../../src/capture/capture-file.ts";
import { importFile } from "../../src/formats/import/import-file.ts";
import { Database } from "../../src/profile/database.ts";
import { newProfileId, readManifest, writeManifest } from "../../src/profile/manifest.ts";
import { evaluate, python } from "../api/python.ts";
import { capturesIn, echoProgram, startEcho } from "../clusters/support.ts";
import { needs, output, ROOT, record, scratch } from "../support/index.ts";
import { copyOf, finished, finishedInBatches, pythonTotals, totals, version1 } from "./copies.ts";
import { quiet } from "./stored.ts";

const TOOLS = [
  'cp -r "$0/." "$1"',
  'tar -c -C "$0" . | tar -x -C "$1"',
  ...(needs("rsync") ? ['rsync -a "$0/" "$1"'] : []),
];
const TRACE = join(ROOT, "tests/fixtures/version-1/import.json");

const profiles: Record<string, string> = {};
const known: Record<string, number[]> = {};
let program: string;

beforeAll(async () => {
  program = echoProgram();
  const raw = record(["sh", "-c", `echo | ${program}; echo ab | ${program}`]).profile;
  const other = record([program], { input: "abcde" }).profile;
  const imported = join(scratch(), "imported.tidemark");
  await importFile(TRACE, imported, false, quiet);
  Object.assign(profiles, {
    raw,
    finished: await finished(copyOf(raw)),
    "finished elsewhere": await finished(copyOf(raw)),
    "finished in batches": await finishedInBatches(copyOf(raw)),
    "half finished": await finishedInBatches(copyOf(raw), 2),
    "another run, raw": other,
    "another run, finished": await finished(copyOf(other)),
    "an import": imported,
    "version 1": version1("host"),
    "version 1, raw": version1("host-raw"),
    "version 1, an import": version1("import"),
    "version 1, reduced": version1("reduced"),
  });
  for (const [index, [name, folder]] of Object.entries(profiles).entries()) {
    known[name] = await totals(copyOf(folder));
    // rsync passes over a file of the same size and second.
    for (const file of readdirSync(folder, { recursive: true, encoding: "utf8" }))
      utimesSync(join(folder, file), index, index);
  }
  expect(known["another run, raw"]).toEqual([1, 5000]);
  expect(known["finished in batches"]).toEqual(known.raw);
});

/** As pandas and Spark read a profile: every file in a table's folder. */
async function totalsOfFolders(folder: string): Promise<number[]> {
  const database = await Database.create({ oneThread: true });
  const sql = `SELECT (SELECT count(*) FROM read_parquet('${folder}/processes/*')), sum(bytes)::BIGINT FROM read_parquet('${folder}/sites/*')`;
  return Object.values((await database.rows(sql).finally(() => database.close()))[0]!);
}

const PAIRS = [
  ["raw", "finished"],
  ["raw", "finished in batches"],
  ["finished", "raw"],
  ["finished", "finished elsewhere"],
  ["finished", "finished in batches"],
  ["finished in batches", "finished"],
  ["finished in batches", "half finished"],
  ["half finished", "finished"],
  ["half finished", "finished in batches"],
  ["another run, raw", "finished in batches"],
  ["another run, finished", "raw"],
  ["finished", "another run, finished"],
  ["an import", "half finished"],
  ["finished", "an import"],
  ["raw", "version 1"],
  ["finished", "version 1, raw"],
  ["finished", "version 1, an import"],
  ["finished", "version 1, reduced"],
  ["version 1", "half finished"],
  ["version 1, an import", "version 1"],
];

test("a copy over another profile has the source's figures, for every reader", async () => {
  const isThorough = process.env.COPIES === "all";
  const cases = PAIRS.flatMap(([source, under], index) =>
    (isThorough ? TOOLS : [TOOLS[index % TOOLS.length]!]).map((tool) => {
      const folder = scratch();
      for (const name of [under!, source!]) output(["sh", "-c", tool, profiles[name]!, folder]);
      return { source: source!, title: `${source} over ${under}, by ${tool}`, folder };
    }),
  );
  if (python) {
    const read = evaluate(
      cases.map(({ folder }) => folder),
      ...cases.map((_, index) => pythonTotals(index)),
    );
    for (const [index, { source, title }] of cases.entries()) {
      const mayHaveCaptures = /raw|half/.test(source) && /^UnfinishedError/.test(read[index]);
      if (!mayHaveCaptures) expect(read[index], title).toEqual(known[source]);
    }
  }
  for (const { source, title, folder } of cases) {
    expect(await totals(folder), title).toEqual(known[source]);
    expect(await totalsOfFolders(await finished(folder)), title).toEqual(known[source]);
    expect(await totals(folder), title).toEqual(known[source]);
  }
});

test("batches of two copies that lose a process between them are refused", async () => {
  const folder = copyOf(profiles["finished in batches"]!);
  const first = `journal/${readManifest(folder).id}/1`;
  cpSync(join(await finishedInBatches(copyOf(profiles.raw!), 2), first), join(folder, first), { recursive: true });
  await expect(totals(folder)).rejects.toThrow(/journal\/\w+\/2 belongs to another copy/);
});

test("a capture that was stored too early is not taken for the whole one", async () => {
  const source = join(scratch(), "live.tidemark");
  const run = startEcho(["-o", source, "--", program]);
  await run.allocate();
  const early = copyOf(source);
  await run.allocate();
  await run.end();
  const [stale, cut] = [copyOf(early), copyOf(source)];
  for (const path of capturesIn(cut)) truncateSync(path, CaptureFile.read(path).first("Writer")!.fileBytes);
  for (const folder of [early, cut]) {
    cpSync(source, await finished(folder), { recursive: true });
    await expect(totals(folder)).rejects.toThrow(/\.capture differs from the capture that was stored/);
  }
  if (python) expect(evaluate([early], pythonTotals(0))).toEqual([expect.stringContaining("differs from the capture")]);
  cpSync(await finished(source), stale, { recursive: true });
  expect(await totals(stale)).toEqual([1, 2000]);
});

const USERS_FILES = [
  "runs/mine.parquet",
  "sites/2025-20250131.parquet",
  "sites/part-00000-0f8fad5b-d9cb-469f-a165-70867728950e-c000.snappy.parquet",
  "journal/drafts/notes.md",
  "journal/2025/runs.parquet",
  "captures/notes.txt",
];

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => statSync(join(folder, name)).isFile());

function withUsersFiles(name: string): string {
  const folder = copyOf(profiles[name]!);
  for (const file of USERS_FILES) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), "mine");
  }
  return folder;
}

test.each(["half finished", "version 1", "version 1, an import"])(
  "what replaces the profile '%s' removes Tidemark's files, and no others",
  async (name) => {
    const othersIn = (folder: string) =>
      filesIn(folder).filter((file) => file !== "manifest.json" && !file.includes(readManifest(folder).id!));
    const imported = withUsersFiles(name);
    mkdirSync(join(imported, ".claim.ranks/0"), { recursive: true });
    await importFile(TRACE, imported, true, quiet);
    expect(await totals(imported)).toEqual(known["an import"]);
    expect(othersIn(imported).sort()).toEqual(USERS_FILES.toSorted());
    expect(existsSync(join(imported, ".claim.ranks"))).toBe(false);

    const recorded = withUsersFiles(name);
    cpSync(profiles["another run, raw"]!, recorded, { recursive: true });
    expect(await totals(recorded)).toEqual([1, 5000]);
    const left = othersIn(recorded).filter((file) => !/^\.claim|\.capture$/.test(file));
    expect(left.sort()).toEqual(USERS_FILES.toSorted());
  },
);

test("an import that fails at its last step leaves the folder as it was", async () => {
  const folder = copyOf(profiles["half finished"]!);
  // No table's folder can be made under this name.
  writeFileSync(join(folder, "gpu_kernels"), "mine");
  const before = readdirSync(folder, { recursive: true }).sort();
  await expect(importFile(TRACE, folder, true, quiet)).rejects.toThrow("cannot write");
  expect(readdirSync(folder, { recursive: true }).sort()).toEqual(before);
  expect(await totals(folder)).toEqual(known.raw);
});

test("a replaced profile stays whole until the new one has stored something", async () => {
  const folder = copyOf(profiles.finished!);
  const manifest = readManifest(folder);
  writeManifest(folder, { ...manifest, id: newProfileId() });
  expect(await totals(folder)).toEqual([0, null]);
  writeManifest(folder, manifest);
  expect(await totals(folder)).toEqual(known.finished);
});
