import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Selection } from "../../../src/analysis/selection.ts";
import { openProfile } from "../../../src/capture/finish/open-profile.ts";
import { UserError } from "../../../src/errors.ts";
import { importFile } from "../../../src/formats/import/import-file.ts";
import { reportJson } from "../../../src/report/report.ts";
import { quiet } from "../../profile/stored.ts";
import { needs, scratch, TIDEMARK, tidemark } from "../../support/index.ts";
import { ask, database, imported, KINETO, NSYS, pickled, SNAPSHOT, saved } from "../files.ts";

const TRACE = JSON.stringify(KINETO);
const PRETTY = JSON.stringify(KINETO, null, 2);
const hasWriters = needs("sqlite3") && needs("python3");

test("a trace gives the same tables however it was saved", async () => {
  const tablesOf = async (contents: string | Uint8Array) =>
    ask(
      await imported(saved(contents)),
      ...["gpu_totals", "sites", "nvtx_ranges"].map((table) => `FROM ${table} ORDER BY ALL`),
    );
  const plain = await tablesOf(TRACE);
  const utf16 = Buffer.from(`\uFEFF${PRETTY}`, "utf16le");
  const variants = [
    `\uFEFF${PRETTY.replaceAll("\n", "\r\n")}\r\n`,
    JSON.stringify(KINETO.traceEvents),
    gzipSync(utf16),
    utf16.subarray(2),
    Buffer.from(utf16).swap16(),
  ];
  expect(plain.map((rows) => rows.length > 0)).toEqual([true, true, true]);
  for (const variant of variants) expect(await tablesOf(variant)).toEqual(plain);
});

test.runIf(hasWriters)("a file that cannot be imported gets its cause, and leaves nothing", async () => {
  const half = (data: Buffer) => saved(data.subarray(0, data.length / 2));
  const wrongSum = gzipSync(TRACE);
  wrongSum[wrongSum.length - 6]! ^= 1;
  const causes: [string, RegExp][] = [
    [half(Buffer.from(PRETTY)), /cut off: its JSON stops unfinished at line \d+/],
    [saved(JSON.stringify(KINETO.traceEvents).slice(0, -1)), /cut off/],
    [half(gzipSync(TRACE)), /cut off: its gzip data/],
    [saved(wrongSum), /damaged \(gzip/],
    [half(readFileSync(database(NSYS))), /cut off: it has \d+ of its \d+ bytes/],
    [half(readFileSync(pickled(SNAPSHOT))), /cut off: the pickle/],
    [saved('{"traceEvents": [\n{},\n\n{"ph" "X"}]}'), /invalid JSON in the value at line 4/],
    [saved(TRACE + TRACE), /not one JSON value/],
    [saved('{"name": "app"}'), /JSON without traceEvents/],
    [saved('[{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]'), /without any event of PyTorch's profiler/],
    [database("CREATE TABLE people (name TEXT)"), /SQLite database of something else/],
    [database("CREATE TABLE StringIds (id, value)"), /Nsight Systems export, but it holds no events/],
    [database("CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end)"), /has no column bytes/],
    [pickled("dict(weights=[1, 2])"), /pickle of something else/],
    [saved("NVIDIA Tegra Profiler Report 2@3@1."), /nsys export --type sqlite/],
    [saved("\0\x01", "my run.nsys-rep"), /nsys export --type sqlite '.*my run.nsys-rep'/],
    [saved("PK\x03\x04"), /zip archive/],
    [saved(""), /is empty/],
    [saved("time,bytes\n"), /of no format/],
    [scratch(), /is a folder/],
    [join(scratch(), "none"), /does not exist/],
  ];
  for (const [file, cause] of causes) {
    const folder = scratch();
    const error = await importFile(file, join(folder, "p"), false, quiet).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(cause);
    expect(readdirSync(folder)).toEqual([]);
  }
});

test("a profile is replaced only with --force, and only by a whole one", async () => {
  const profile = join(scratch(), "deep/p.tidemark");
  const kernels = () => ask(profile, "SELECT count(*) FROM gpu_kernels");
  expect(tidemark(["import", "-", "-o", profile], { input: TRACE }).status).toBe(0);
  writeFileSync(join(profile, "notes.txt"), "mine");
  const withoutKernels = saved(TRACE.replace('"kernel"', '"other"'));
  const refusal = tidemark(["import", withoutKernels, "-o", profile]);
  expect(refusal).toMatchObject({ status: 2, stderr: expect.stringContaining("--force") });
  await expect(importFile(saved(TRACE.slice(0, -9)), profile, true, quiet)).rejects.toThrow("cut off");
  expect(await kernels()).toEqual([[[1]]]);
  await importFile(withoutKernels, profile, true, quiet);
  expect(await kernels()).toEqual([[[0]]]);
  expect(readFileSync(join(profile, "notes.txt"), "utf8")).toBe("mine");

  const empty = scratch();
  await importFile(withoutKernels, empty, false, quiet);
  expect(readdirSync(empty).filter((name) => name.includes("."))).toEqual(["manifest.json"]);
  await expect(importFile(withoutKernels, withoutKernels, true, quiet)).rejects.toThrow("is not a folder");

  const folder = scratch();
  mkdirSync(join(folder, "sources"));
  await expect(importFile(withoutKernels, folder, true, quiet)).rejects.toThrow("is not a profile");
});

test("an interrupt leaves nothing", async () => {
  const folder = scratch();
  const child = spawn(TIDEMARK, ["import", "-", "-o", join(folder, "p")], { stdio: ["pipe", "ignore", "ignore"] });
  await vi.waitFor(() => expect(readdirSync(folder, { recursive: true })).toHaveLength(2), { timeout: 60_000 });
  child.kill("SIGINT");
  expect((await once(child, "exit"))[1]).toBe("SIGINT");
  expect(readdirSync(folder)).toEqual([]);
});

/** FUZZ_RUNS=500 looks further. */
describe.runIf(hasWriters)("a damaged file is imported or refused, and never an internal error", () => {
  const settings = { seed: 11, numRuns: Number(process.env.FUZZ_RUNS ?? 3), endOnFailure: true };
  const importOrRefuse = async (file: string) => {
    const folder = await imported(file).catch((error) => void expect(error).toBeInstanceOf(UserError));
    if (!folder) return;
    const profile = await openProfile(folder, quiet);
    const report = await reportJson(await Selection.create(profile)).finally(() => profile.close());
    expect(JSON.parse(report).warnings).not.toEqual([]);
  };
  const places = <T>(values: fc.Arbitrary<T>) =>
    fc.array(fc.tuple(fc.noBias(fc.nat()), values), { minLength: 4, maxLength: 12 });
  /** Replaces some matches of `pattern`. */
  const spoiled = (text: string, pattern: RegExp, changes: [number, string][]) => {
    const count = text.match(pattern)!.length;
    let index = -1;
    return text.replace(pattern, (match) => {
      index++;
      return changes.find(([place]) => place % count === index)?.[1] ?? match;
    });
  };
  const NUMBERS = ["0", "-1", "0.5", "4294967296", "9007199254740991", "-9007199254740991", "1e300"];

  test("a trace with odd values", () => {
    const values = fc.constantFrom(...NUMBERS, "null", '"\\ud800\\u0000"', "[]", "{}", "true");
    const check = (changes: [number, string][]) =>
      importOrRefuse(saved(spoiled(TRACE, /(?<=":)(?:-?[\d.]+|"\w+")/g, changes)));
    return fc.assert(fc.asyncProperty(places(values), check), settings);
  });

  test("an export with odd values", () => {
    const values = fc.constantFrom(...NUMBERS, "NULL", "'text'", "x'00ff'");
    const loose = NSYS.replaceAll(/ NOT NULL(?: PRIMARY KEY)?|, PRIMARY KEY \(.*?\)/g, "");
    const check = (changes: [number, string][]) =>
      importOrRefuse(database(spoiled(loose, /(?<=[( ])\d+(?=[,)])/g, changes)));
    return fc.assert(fc.asyncProperty(places(values), check), settings);
  });

  test("an export with changed bytes", () => {
    const whole = readFileSync(database(`PRAGMA page_size = 512; ${NSYS}`));
    const check = (changes: [number, number][]) => {
      const changed = Buffer.from(whole);
      for (const [place, byte] of changes) changed[place % changed.length] = byte;
      return importOrRefuse(saved(changed));
    };
    return fc.assert(fc.asyncProperty(places(fc.nat(255)), check), settings);
  });

  test("a snapshot with odd values", () => {
    const values = fc.constantFrom(...NUMBERS, "None", '"text"', "[]", "{}", "1 << 70");
    const check = (changes: [number, string][]) =>
      importOrRefuse(pickled(spoiled(SNAPSHOT, /\d+ \* MiB|at\(\d+\)|(?<=segment\()1/g, changes)));
    return fc.assert(fc.asyncProperty(places(values), check), settings);
  });
});
