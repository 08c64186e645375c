import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readParquet } from "../../src/profile/sql.ts";
import { store } from "../profile/stored.ts";
import { compileText, record, scratch, tidemark, tidemarkJson } from "../support/index.ts";

const SECRET = "hunter2";

test("no capture holds a secret, and the program gets its words", () => {
  const program = compileText(
    "starter.c",
    `#include <stdio.h>
     #include <stdlib.h>
     int main(int count, char** words) { clearenv(); return system(words[1]); }`,
  );
  const { profile, stdout } = record([program, `echo --token ${SECRET}`, `db://me:${SECRET}@db`]);
  expect(stdout).toBe(`--token ${SECRET}\n`);
  const captures = readdirSync(join(profile, "captures")).map((name) => readFileSync(join(profile, "captures", name)));
  expect(captures.map((capture) => capture.includes(SECRET))).toEqual([false, false]);
  const { runs, processes, warnings } = tidemarkJson(["report", profile]);
  const command = `${program} 'echo --token ***' 'db://***@db'`;
  expect([runs[0].command, processes[0].command]).toEqual([command, command]);
  expect(warnings).toMatchObject([
    { code: "unfollowed-child", message: expect.stringMatching(/echo --token \*\*\*$/) },
  ]);
});

test("a command that is cut inside a secret is masked, and still says that it was cut", () => {
  const { runs, processes } = tidemarkJson(["report", record(["true", `db://me:${SECRET.repeat(6000)}@db`]).profile]);
  expect([runs[0].command, processes[0].command]).toEqual(["true 'db://***'…", "true 'db://***'…"]);
});

test("the secrets in an old profile are neither shown nor exported", async () => {
  const command = `app '--password=${SECRET} it'\\''s'`;
  const profile = await store({
    runs: [{ host: "h", pid: 1, command, exit_code: 0 }],
    processes: [{ process_id: 1, host: "h", pid: 1, command, ending: "exit", exit_code: 0, end_ns: 9 }],
    peaks: [{ process_id: 1, space: "heap" }],
    warnings: [{ process_id: 1, code: "unfollowed-child", message: `not recorded: mysql -p${SECRET}` }],
  });
  const sql = "SELECT command FROM processes UNION SELECT command FROM runs UNION SELECT message FROM warnings";
  for (const words of [
    ["report", "--json"],
    ["query", sql],
    ["export", "--format", "chrome", "-o", "-"],
  ]) {
    const { stdout, stderr } = tidemark([words[0]!, profile, ...words.slice(1)]);
    expect(stdout).toContain("app '--password=***'");
    expect(stdout + stderr).not.toContain(SECRET);
  }
});

test("an import stores no secret", () => {
  const [trace, profile] = ["trace.json", "imported"].map((name) => join(scratch(), name));
  const traceEvents = [
    { ph: "M", name: "process_name", pid: 1, args: { name: `HF_TOKEN=${SECRET} python train.py --api-key ${SECRET}` } },
    { ph: "X", cat: "cpu_op", name: "aten::add", pid: 1, tid: 1, ts: 0, dur: 1 },
  ];
  writeFileSync(trace!, JSON.stringify({ traceEvents }));
  expect(tidemark(["import", trace!, "-o", profile!]).status).toBe(0);
  const files = readdirSync(join(profile!, "processes")).map((name) => join(profile!, "processes", name));
  expect(tidemarkJson(["query", profile!, `SELECT command, executable FROM ${readParquet(files)}`])).toEqual([
    { command: "HF_TOKEN=*** python train.py --api-key ***", executable: "HF_TOKEN=***" },
  ]);
});
