// A damaged or incomplete profile is refused, with the name of the file, by the commands and by Python.
import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { UserError } from "../../src/errors.ts";
import { readManifest } from "../../src/profile/manifest.ts";
import { evaluate, python } from "../api/python.ts";
import { echoProgram } from "../clusters/support.ts";
import { record, tidemark } from "../support/index.ts";
import { copyOf, finishedInBatches, pythonTotals, totals } from "./copies.ts";
import { journalOf } from "./stored.ts";

let raw: string;
let whole: string;
let journal: string;
let sites: string;

beforeAll(async () => {
  raw = record([echoProgram()], { input: "abc" }).profile;
  whole = await finishedInBatches(copyOf(raw));
  journal = `journal/${readManifest(whole).id}`;
  sites = `sites/${journalOf(whole).entries.find(({ tables }) => tables.includes("sites"))!.file}`;
});

const remove = (path: string) => rmSync(path, { recursive: true });
const edit = (change: (text: string) => string) => (path: string) =>
  writeFileSync(path, change(readFileSync(path, "latin1")), "latin1");
const flip = (text: string, at: number, bit = 0) =>
  text.slice(0, at) + String.fromCharCode(text.charCodeAt(at) ^ (1 << bit)) + text.slice(at + 1);
const otherId = edit((text) => text.replace(/(?<="id": ")./, (digit) => (digit === "0" ? "1" : "0")));

test("each kind of damage is named", async () => {
  const entry = `${journal}/1/settled.json`;
  const kinds: [file: string, harm: (path: string) => void, message: string, profile?: string][] = [
    ["sites", remove, `${sites} is missing`],
    [sites, (path) => truncateSync(path, 100), `${sites} is damaged`],
    [sites, edit((text) => flip(text, 50)), `${sites} is damaged`],
    ["journal", remove, `${journal}/1 is missing`],
    [`${journal}/1`, remove, `${journal}/1 is missing`],
    [`${journal}/2`, remove, `${journal}/2 is missing`],
    [entry, remove, `${entry} is missing`],
    [entry, edit((text) => text.slice(0, 40)), `${entry} is damaged`],
    [entry, edit((text) => text.replace(/,"check":\d+/, "")), `${entry} is damaged`],
    ["manifest.json", edit((text) => text.replace('"heap"', '"heaq"')), "manifest.json is damaged"],
    ["manifest.json", edit((text) => text.replace('"id"', '"ie"')), "manifest.json is damaged"],
    ["manifest.json", otherId, "manifest.json is damaged"],
    ["manifest.json", otherId, "manifest.json is damaged", raw],
  ];
  const folders = kinds.map(([file, harm, , profile = whole]) => {
    const folder = copyOf(profile);
    harm(join(folder, file));
    return folder;
  });
  const messages = kinds.map(([, , message], index) => expect.stringContaining(join(folders[index]!, message)));
  const refusal = (folder: string) => totals(folder).catch((error) => error instanceof UserError && error.message);
  expect(await Promise.all(folders.map(refusal))).toEqual(messages);
  if (python) expect(evaluate(folders, ...folders.map((_, index) => pythonTotals(index)))).toEqual(messages);
  for (const command of ["top", "finish"]) {
    expect(tidemark([command, folders[2]!])).toMatchObject({ status: 2, stdout: "", stderr: messages[2] });
  }
});

test.each(["manifest", "entry"])("no changed bit in a %s changes what is read", (name) => {
  const folder = copyOf(whole);
  const path = join(folder, name === "manifest" ? "manifest.json" : `${journal}/2/settled.json`);
  const text = readFileSync(path, "latin1");
  const expected = journalOf(folder);
  for (let at = 0; at < text.length; at++) {
    writeFileSync(path, flip(text, at, at % 8), "latin1");
    try {
      expect(journalOf(folder)).toEqual(expected);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }
});

test("an editor's way of saving the manifest and the entries is no damage", async () => {
  const folder = copyOf(whole);
  for (const file of ["manifest.json", `${journal}/1/settled.json`]) {
    edit((text) => `\xEF\xBB\xBF${JSON.stringify(JSON.parse(text), null, 4).replaceAll("\n", "\r\n")}`)(
      join(folder, file),
    );
  }
  expect(await totals(folder)).toEqual([1, 3000]);
  if (python) expect(evaluate([folder], pythonTotals(0))).toEqual([[1, 3000]]);
});
