import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseSize } from "../../src/sizes.ts";
import { type Outcome, record, scratch, tidemark, tidemarkJson } from "../support/index.ts";

function expectRefusal({ status, stdout, stderr }: Outcome, message: RegExp, expectedStatus = 2) {
  expect(stderr).toMatch(/^tidemark: [^\n]+\n$/);
  expect(stderr).toMatch(message);
  expect({ status, stdout }).toEqual({ status: expectedStatus, stdout: "" });
}

const runInto = (folder: string, ...flags: string[]) =>
  tidemark(["run", "--raw", "-o", folder, ...flags, "echo", "ran"]);

test.each<[string[], RegExp, number?]>([
  [["run"], /needs a command/],
  [["run", "--", "no-such-program"], /command not found; check/, 127],
  [["run", "--", "./gone"], /does not exist/, 127],
  [["run", "--", "/tmp"], /is a folder/, 126],
  [["run", "--", "/etc/passwd"], /not executable; run chmod/, 126],
  [["run", "--trace", "heap,nope", "true"], /"nope"; choose from heap/],
  [["run", "--sample", "lots", "true"], /not a size/],
  [["run", "--sample", "0", "true"], /at least 1 byte/],
  [["run", "--sample", "1K", "--trace", "cuda", "true"], /add heap/],
  [["run", "--ranks", "7-4", "true"], /rising ranges/],
  [["run", "--only", "", "true"], /needs a name/],
  [["run", "-o", "", "true"], /is empty/],
  [["run", "-o", "/proc/p", "true"], /cannot write to \/proc\/p .*choose a folder/],
  [["run", "-o", "/etc/passwd", "true"], /not a folder/],
  [["run", "--forse", "true"], /unknown option.*--force/],
  [["env"], /--output/],
])("%j is refused in one line, and leaves nothing behind", (words, message, status) => {
  const cwd = scratch();
  expectRefusal(tidemark(words, { cwd }), message, status);
  expect(readdirSync(cwd)).toEqual([]);
});

test("a script whose interpreter is missing is refused, and leaves no profile", () => {
  const cwd = scratch();
  writeFileSync(join(cwd, "dos"), "#!/bin/sh\r\necho ran\r\n", { mode: 0o755 });
  expectRefusal(tidemark(["run", "./dos"], { cwd }), /cannot start \.\/dos .*CRLF/, 127);
  expect(readdirSync(cwd)).toEqual(["dos"]);
});

test("a missing or broken compiler is named", () => {
  const env = (CXX: string) => ({ cwd: scratch(), env: { CXX, TIDEMARK_CACHE: scratch() } });
  expectRefusal(tidemark(["run", "true"], env("no-such-c++")), /CXX names no-such-c\+\+.*set it/);
  expectRefusal(tidemark(["run", "true"], env("false")), /could not build .*build\.log/);
  const doctor = tidemark(["doctor"], env("no-such-c++"));
  expect(doctor.status).toBe(1);
  expect(doctor.stdout).toMatch(/^failed +collectors +CXX names/m);
});

test("without a compiler, collectors that were built earlier serve", () => {
  record(["true"]);
  expect(record(["echo", "ran"], { env: { CXX: "no-such-c++" } })).toMatchObject({ status: 0, stdout: "ran\n" });
});

describe("an existing folder", () => {
  test("that holds a profile is replaced only with --force, and keeps the user's files", () => {
    const { profile } = record(["true"]);
    tidemarkJson(["report", profile]);
    writeFileSync(join(profile, "notes.txt"), "mine");
    expectRefusal(runInto(profile), /already holds a profile.*--force/);
    expectRefusal(tidemark(["run", "--force", "-o", profile, "no-such-program"]), /not found/, 127);
    expect(tidemarkJson(["report", profile]).processes).toMatchObject([{ command: "true" }]);

    expect(runInto(profile, "--force").stdout).toBe("ran\n");
    expect(
      readdirSync(profile)
        .filter((name) => !name.startsWith("."))
        .sort(),
    ).toEqual(["captures", "manifest.json", "notes.txt"]);
    expect(tidemarkJson(["report", profile]).processes).toMatchObject([{ command: "echo ran" }]);
  });

  test.each([
    ["thesis.tex", "text", /is not a profile/],
    ["manifest.json", '{"name": "a web app"}', /not a Tidemark profile/],
    ["manifest.json", '{"format": "tidemark", "version": 999}', /version 999/],
  ])("with %s holding %s is left alone, even with --force", (name, text, message) => {
    const folder = scratch();
    writeFileSync(join(folder, name), text);
    expectRefusal(runInto(folder, "--force"), message);
    expect(readdirSync(folder)).toEqual([name]);
    expect(readFileSync(join(folder, name), "utf8")).toBe(text);
  });

  test("is cleared without following links out of it", () => {
    const { profile } = record(["true"]);
    const elsewhere = join(scratch(), "data");
    mkdirSync(elsewhere);
    writeFileSync(join(elsewhere, "kept.parquet"), "");
    for (const name of ["sites", "journal"]) symlinkSync(elsewhere, join(profile, name));
    expect(runInto(profile, "--force").status).toBe(0);
    expect(existsSync(join(elsewhere, "kept.parquet"))).toBe(true);
  });
});

test("sizes are read in decimal and binary units", () => {
  const sizes = ["4096", "512K", "1.5m", "2GiB", "2 GB", "3b"].map(parseSize);
  expect(sizes).toEqual([4096, 512 * 1024, 1.5 * 2 ** 20, 2 ** 31, 2e9, 3]);
  for (const text of ["", "-1", "1e3", "1KK", "9PiB"]) expect(() => parseSize(text)).toThrow(/not a size/);
});

test("a secret that is mistaken for the program is not shown", () => {
  expectRefusal(
    tidemark(["run", "--", "HF_TOKEN=hunter2", "true"], { cwd: scratch() }),
    /^(?!.*hunter2).*not found/,
    127,
  );
});
