import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { writeOutput } from "../../../src/formats/export/output.ts";
import { Database } from "../../../src/profile/database.ts";
import { number, typed } from "../../../src/profile/typed-sql.ts";
import { scenario } from "../../analysis/scenario.ts";
import { ROOT, scratch, tidemark } from "../../support/index.ts";
import { saved } from "../files.ts";

let profile: string;
beforeAll(async () => {
  profile = await scenario([{ blocks: [{ stack: "main a.c:1", size: 100 }] }]);
});

test("a failure halfway leaves the old file, and nothing beside it", async () => {
  const path = saved("old", "out");
  async function* failing() {
    yield "new".repeat(100_000);
    throw new Error("halfway");
  }
  await expect(writeOutput(path, false, failing)).rejects.toThrow("halfway");
  expect([readFileSync(path, "utf8"), readdirSync(dirname(path))]).toEqual(["old", ["out"]]);
});

test("a query that fails halfway does not pass for a whole one", async () => {
  const database = await Database.create();
  const read = async () => {
    for await (const _ of database.stream(
      typed`SELECT ${{ i: number("if(i = 400000, error('bad'), i)") }} FROM range(500000) t(i)`,
    ));
  };
  await expect(read()).rejects.toThrow(/midway|bad/);
  database.close();
});

test("the output may be a link, gzipped, or standard output", () => {
  const folded = (path: string) => tidemark(["export", profile, "--format", "folded", "-o", path]);
  const [target, link] = [saved("old"), join(scratch(), "link.gz")];
  chmodSync(target, 0o600);
  symlinkSync(target, link);
  folded(link);
  expect(gunzipSync(readFileSync(target)).toString()).toBe("main 100\n");
  expect([lstatSync(link).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o600]);
  expect(folded("-")).toMatchObject({ status: 0, stdout: "main 100\n", stderr: "" });
});

test.each([
  ["massif --metric count", /--metric does not go with --format massif/],
  ["pprof --metric meanSize", /choose from atPeakBytes, bytes/],
  ["folded --space device", /nothing was allocated in device; choose --space heap/],
  ["csv --table transfers", /no transfers/],
  ["nsys-sqlite", /no CUDA activity/],
  ["folded -o /", /is a folder/],
])("export --format %s is refused in a line", (words, cause) => {
  const folder = scratch();
  const { status, stderr } = tidemark(["export", profile, "-o", join(folder, "out"), "--format", ...words.split(" ")]);
  expect([status, stderr.split("\n").length, readdirSync(folder)]).toEqual([2, 2, []]);
  expect(stderr).toMatch(cause);
});

test("only the sampled space is called an estimate", async () => {
  const blocks = ["heap", "custom"].map((space) => ({ stack: "main a.c:1", size: 100, space }));
  const sampled = await scenario([{ sample_bytes: 4096, blocks }]);
  const notes = (space: string) =>
    tidemark(["export", sampled, "--format", "folded", "--space", space, "-o", join(scratch(), "out")]).stderr;
  expect(notes("heap")).toContain("estimates");
  expect(notes("custom")).not.toContain("estimates");
});

test("a failure keeps its message when the output is standard output", () => {
  const { status, stderr } = tidemark(["export", profile, "--format", "folded", "--metric", "nope", "-o", "-"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining('weighed by "nope"')]);
});

test("docs/formats.md names every format", () => {
  const formats = tidemark(["export", "--help"])
    .stdout.split("Formats:")[1]!
    .match(/(?<=^ {2})\S+/gm)!;
  const page = readFileSync(join(ROOT, "docs/formats.md"), "utf8");
  expect(formats).toContain("pprof");
  expect(formats.filter((format) => !page.includes(`\`${format}\``))).toEqual([]);
});
