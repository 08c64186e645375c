// --force, and runs inside runs: no profile is lost to a program that never started, and none holds two jobs.
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  compile,
  compileText,
  execute,
  ROOT,
  record,
  scratch,
  TIDEMARK,
  tidemark,
  tidemarkJson,
} from "../support/index.ts";
import { eventually, startRun } from "./running.ts";

const commands = (profile: string) => tidemarkJson(["report", profile]).processes.map(({ command }) => command);
const codes = (profile: string) => tidemarkJson(["report", profile]).warnings.map(({ code }) => code);

function script(text: string): string {
  const path = join(scratch(), "script");
  writeFileSync(path, text, { mode: 0o755 });
  return path;
}

function withoutItsLibrary(): string {
  const library = compile("tests/collectors/heap/cases/outside_main_lib.c", [
    "-shared",
    "-fPIC",
    "-Wl,-soname,libgone.so",
  ]);
  return compileText("needy.c", "int main(void) { return 0; }", ["-Wl,--no-as-needed", library]);
}

function withoutItsVersion(): string {
  const folder = scratch();
  const library = (version: string) => {
    writeFileSync(join(folder, "map"), `${version} { global: *; };`);
    writeFileSync(join(folder, "f.c"), "int f(void) { return 0; }");
    return compile(join(folder, "f.c"), ["-shared", "-fPIC", `-Wl,--version-script=${folder}/map`], {
      output: `${folder}/libf.so`,
    });
  };
  const program = compileText("needy.c", "int f(void); int main(void) { return f(); }", [library("V2")]);
  library("V1");
  return program;
}

test.each([
  ["a program that needs a newer library", withoutItsVersion],
  ["a script with CRLF", () => script("#!/bin/sh\r\necho hello\r\n")],
  ["a script whose interpreter env cannot find", () => script("#!/usr/bin/env python3\r\n")],
  ["a program that lacks a library", withoutItsLibrary],
  ["a program that does not exist", () => "/no/such/program"],
])("--force keeps the earlier profile, raw or finished, when given %s", (_, make) => {
  const { profile } = record(["true"]);
  const program = make();
  const rank = { SLURM_JOB_ID: "7", SLURM_STEP_ID: "0", SLURM_STEP_NUM_TASKS: "2", SLURM_PROCID: "1" };
  for (const env of [{}, {}, rank]) {
    const before = readdirSync(profile, { recursive: true }).sort();
    expect(tidemark(["run", "--force", "-o", profile, program], { env }).status).toBe(
      make === withoutItsVersion ? 1 : 127,
    );
    expect(readdirSync(profile, { recursive: true }).sort()).toEqual(before);
    expect(commands(profile)).toEqual(["true"]);
  }
});

test("a program that ran and exited with 127 does replace it", () => {
  const { profile } = record(["true"]);
  tidemark(["run", "--raw", "--force", "-o", profile, "sh", "-c", "exit 127"]);
  expect(commands(profile)).toEqual(["sh -c 'exit 127'"]);
});

test.each(["", "host", "host-raw"])("--force leaves the user's files in a profile %s, and reads none", (fixture) => {
  const profile = fixture ? join(scratch(), "p") : record(["true"]).profile;
  if (fixture) cpSync(join(ROOT, "tests/fixtures/version-1", fixture), profile, { recursive: true });
  else commands(profile);
  const mine = ["captures/notes.txt", "journal/drafts/notes.md", "runs/mine.parquet"];
  for (const path of mine) {
    mkdirSync(join(profile, path, ".."), { recursive: true });
    writeFileSync(join(profile, path), "mine");
  }
  cpSync(join(profile, "runs"), join(profile, "runs_before"), { recursive: true });
  const copied = readdirSync(join(profile, "runs_before"));
  expect(tidemark(["run", "--force", "-o", profile, "echo"]).status).toBe(0);
  expect(readdirSync(join(profile, "runs_before"))).toEqual(copied);
  expect(commands(profile)).toEqual(["echo"]);
  expect(mine.map((path) => readFileSync(join(profile, path), "utf8"))).toEqual(["mine", "mine", "mine"]);
  expect(readdirSync(join(profile, "runs"))).toHaveLength(2);
});

test("a raw copy that lacks any one capture is refused by that name", () => {
  const { profile } = record(["sh", "-c", "/bin/true; /bin/true; :"]);
  const names = readdirSync(join(profile, "captures"));
  expect(names.length).toBeGreaterThanOrEqual(4);
  for (const name of names) {
    const copy = join(scratch(), "p");
    cpSync(profile, copy, { recursive: true, filter: (path) => !path.endsWith(name) });
    expect(tidemark(["report", copy])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(`${name} is missing`),
    });
  }
});

test("a job that still runs adds nothing to the profile that replaced its own, and says so", async () => {
  const earlier = startRun(["sh", "-c", "echo ready; read -r line; ls >/dev/null; exit 3"], []);
  await eventually(() => earlier.seen.stdout).toBe("ready\n");
  tidemark(["run", "--raw", "--force", "-o", earlier.profile, "true"]);
  earlier.child.stdin.end("go\n");
  expect(await earlier.ended).toBe(3);
  expect(earlier.seen.stderr).toMatch(/^tidemark: another run has taken .* with --force.*\n$/);
  expect(readdirSync(join(earlier.profile, "captures"))).toHaveLength(2);
  expect(commands(earlier.profile)).toEqual(["true"]);
});

test.each([
  ["run", (inner: string) => [TIDEMARK, "run", "--raw", "-o", inner, "true"]],
  ["run in a shell", (inner: string) => ["sh", "-c", `${TIDEMARK} run --raw -o ${inner} true; :`]],
  ["env", (inner: string) => ["sh", "-c", `eval "$(${TIDEMARK} env -o ${inner})"; /bin/true; :`]],
])("a profile says that it lacks what a nested %s recorded", (_, command) => {
  const inner = join(scratch(), "inner");
  const { warnings } = tidemarkJson(["report", record(command(inner)).profile]);
  expect(warnings).toContainEqual(
    expect.objectContaining({ code: "nested-run", message: expect.stringContaining(inner) }),
  );
  expect([commands(inner), codes(inner)]).toEqual([[expect.stringMatching(/true$/)], []]);
});

test("a folder whose name is not UTF-8 is recorded and read like any other", () => {
  const cwd = scratch();
  const text = `
    mkdir "$(printf 'caf\\350')" "$(printf 'caf\\351')" && cd "$(printf 'caf\\351')" && mkdir below && cd below
    cp "$1" ../peak.c && gcc -g -O1 "$PWD/../peak.c" -o peak
    "$0" run -o ../p ./peak >/dev/null 2>report && grep -c 'refine .*peak.c' report
    "$0" top ../p --limit 1 --json | grep -c '"function": *"refine"'
    "$0" export ../p --format folded -o folded >/dev/null && grep -c refine folded
    "$0" export ../p --format html -o page.html >/dev/null && "$0" export ../p --format html -o page.html >/dev/null
    echo '{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 5}]}' >trace.json
    "$0" import trace.json -o imported >/dev/null && "$0" top imported --by kernel --json | grep -c '"k"'
    (eval "$("$0" env -o "$PWD/q")" && ./peak >/dev/null) && "$0" top "$PWD/q" --limit 1 | grep -c refine`;
  const { stdout, stderr } = execute(["sh", "-ec", text, TIDEMARK, join(ROOT, "examples/peak.c")], { cwd });
  expect(stdout, stderr).toMatch(/^([1-9]\d*\n){5}$/);
});
