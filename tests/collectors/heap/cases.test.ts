import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { found } from "../../analysis/ask.ts";
import { execute, needs, output, ROOT, scratch, TIDEMARK } from "../../support/index.ts";
import { bare, summary, top } from "./support.ts";

const CASES = join(ROOT, "tests/collectors/heap/cases");
const cases = JSON.parse(readFileSync(join(CASES, "cases.json"), "utf8"));

function canBuild(build = "") {
  if (build.includes("gfortran")) return needs("gfortran");
  return !build.includes("jemalloc") || needs("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2", "libjemalloc2");
}

for (const known of cases) {
  test.runIf(canBuild(known.build))(`the known answers of ${known.name}`, async () => {
    const OUT = scratch();
    output(["sh", "-c", known.build ?? ":"], { cwd: CASES, env: { OUT } });
    const profile = join(OUT, "case.tidemark");
    const run = [TIDEMARK, "run", "--raw", "-o", profile, "--", ...(known.command ?? [join(OUT, known.name)])];
    const { status, stderr } = execute(["sh", "-c", `${known.before ?? ":"}; exec "$@"`, "sh", ...run], { cwd: OUT });
    expect(status, stderr).toBe(known.exit ?? 0);

    const report = await summary(profile);
    if (known.name === "static_binary") return expect(report.warnings[0]!.code).toBe(known.orWarning);
    expect(report.warnings).toEqual([]);
    for (const { function: name, line, space = "heap", blame = "caller", ...metrics } of known.expect ?? []) {
      const rows = (await top(profile, { space, blame, by: line ? "line" : "function" })).filter(
        (row) => bare(row.function) === name && (!line || row.line === line),
      );
      const sums = Object.keys(metrics).map((metric) => [metric, rows.reduce((sum, row) => sum + row[metric], 0)]);
      expect(Object.fromEntries(sums), name).toEqual(metrics);
    }
    for (const [path, value] of Object.entries(known.report ?? {})) expect(report).toHaveProperty(path, value);
    if (known.findings?.length === 0) expect(report.findings).toEqual([]);
    for (const pair of known.findings ?? []) expect(await found(profile)).toContain(pair.join(" "));
  });
}
