import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RUN_METRICS, WINDOW_METRICS } from "../../src/analysis/metrics.ts";
import { VIEWS as SQL_VIEWS } from "../../src/analysis/query.ts";
import { VIEWS } from "../../src/analysis/top-question.ts";
import { TABLES } from "../../src/profile/schema.ts";
import { GPU_TABLES } from "../../src/profile/tables/gpu.ts";
import { ROOT, tidemark } from "../support/index.ts";

const page = (name: string) => readFileSync(join(ROOT, "docs", name), "utf8");
const missingFrom = (text: string, names: string[]) => names.filter((name) => !text.includes(`\`${name}\``));

test("docs/profile.md names every table, and every column with its table", () => {
  const text = page("profile.md");
  const missing = Object.entries(TABLES).flatMap(([table, columns]) => {
    const underHeading = text.split(/^#+ /m).find((part) => part.startsWith(`\`${table}\`\n`));
    const section = underHeading ?? text.split("\n").find((row) => row.startsWith(`| \`${table}\` |`)) ?? "";
    return missingFrom(section, Object.keys(columns)).map((column) => `${table}.${column}`);
  });
  expect(missing).toEqual([]);
  expect(missingFrom(text, Object.keys(SQL_VIEWS))).toEqual([]);
});

test("docs/profile.md explains each of the GPU timeline's columns, with its table or among the common ones", () => {
  const text = page("profile.md");
  const common = text.split(/^#+ /m).find((part) => part.startsWith("Common columns"))!;
  const missing = Object.entries(GPU_TABLES).flatMap(([table, columns]) => {
    const row = text.split("\n").find((line) => line.startsWith(`| \`${table}\` |`)) ?? "";
    return missingFrom(row.split(" | ")[1] + common, Object.keys(columns)).map((column) => `${table}.${column}`);
  });
  expect(missing).toEqual([]);
});

test("docs/metrics.md names every metric", () => {
  expect(missingFrom(page("metrics.md"), Object.keys({ ...RUN_METRICS, ...WINDOW_METRICS }))).toEqual([]);
});

test("the manual names every view and every option of the reading commands", () => {
  const text = readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map(page)
    .join("\n");
  const options = ["report", "top", "query"].flatMap(
    (name) => tidemark([name, "--help"]).stdout.match(/^ {2}--[\w-]+/gm)!,
  );
  expect(options.map((option) => option.trim()).filter((option) => !text.includes(`\`${option}`))).toEqual([]);
  expect(missingFrom(text, VIEWS)).toEqual([]);
});
