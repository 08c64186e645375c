// A report that comes from the cache is the one that would be made now.
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { capturesIn } from "../clusters/support.ts";
import { copyOf, finished, version1 } from "../profile/copies.ts";
import { store } from "../profile/stored.ts";
import { compile, execute, needs, type Options, ROOT, record, scratch, TIDEMARK, tidemark } from "../support/index.ts";

let program: string;
let raw: string;
let env: Record<string, string>;
beforeAll(() => {
  program = compile("examples/peak.c");
  raw = record([program]).profile;
  env = { TIDEMARK_CACHE: scratch(), TIDEMARK_MODELS: scratch() };
});

const report = (words: string[], options: Options = {}) =>
  tidemark(["report", ...words], { ...options, env: { ...env, ...options.env } });

/** The query engine refuses to start with this, so only the cache can answer. */
const NO_ENGINE = { TIDEMARK_MEMORY: "none" };
function cached(words: string[], options: Options = {}): string | undefined {
  const { status, stdout, stderr } = report(words, { ...options, env: NO_ENGINE });
  if (status !== 0) expect(stderr).toContain("TIDEMARK_MEMORY");
  return status === 0 ? stdout : undefined;
}

test("after the short report, the normal one needs no query, until anything that it depends on changes", () => {
  const profile = copyOf(raw);
  const short = report([profile, "--short"]).stdout;
  const anew = report([profile], { env: { TIDEMARK_CACHE: "/dev/null/none" } }).stdout;
  expect(anew).toContain("leak");
  expect([cached([profile, "--short"]), cached([profile]), cached([`${profile}/`])]).toEqual([short, anew, anew]);
  for (const flags of [["--json"], ["--verbose"], ["--blame", "caller"], ["--skip-frames", "main"], ["--exe", "p*"]]) {
    expect(cached([profile, ...flags]), flags[0]).toBeUndefined();
  }
  expect(cached([profile], { cwd: scratch() })).toBeUndefined();
  writeFileSync(join(env.TIDEMARK_MODELS!, "card.json"), "{}");
  expect(cached([profile])).toBeUndefined();
});

test("suppressions count by their content", () => {
  const file = join(scratch(), "leaks.supp");
  const words = [copyOf(raw), "--json", "--suppressions", file];
  const leaked = ["absent", "main"].map((pattern) => {
    writeFileSync(file, `leak:${pattern}\n`);
    return JSON.parse(report(words).stdout).spaces.heap.leakedBytes > 0;
  });
  expect(leaked).toEqual([true, false]);
  expect(cached(words)).toBeDefined();
});

test.runIf(needs("script", "bsdutils"))("a terminal sees progress, and gets its own width and colours", () => {
  const profile = copyOf(raw);
  const shown = (columns: number, NO_COLOR?: string) =>
    execute(["script", "-qec", `stty cols ${columns}; "$T" report "$P"`, "/dev/null"], {
      env: { ...env, T: TIDEMARK, P: profile, TERM: "xterm", NO_COLOR },
    }).stdout;
  expect(shown(100)).toMatch(/Reading symbols.*Building the profile.*Analysing/s);
  const wasMade = [shown(100), shown(80), shown(100, "1")].map((text) => text.includes("Analysing"));
  expect(wasMade).toEqual([false, true, true]);
});

test("captures that come later, late symbols and a profile that is copied over it all show", async () => {
  const profile = copyOf(raw);
  const lists = readdirSync(profile).filter((name) => name.startsWith(".claim-captures-"));
  const captures = [...capturesIn(profile), ...lists.map((name) => join(profile, name))];
  for (const path of captures) renameSync(path, `${path}.away`);
  expect(report([profile]).stdout).toContain("no process was recorded");
  for (const path of captures) renameSync(`${path}.away`, path);
  renameSync(program, `${program}.away`);
  const nameless = report([profile]).stdout;
  renameSync(`${program}.away`, program);
  expect(nameless).toContain("peak+0x");
  expect(report([await finished(profile)]).stdout).toContain("peak.c:");
  cpSync(await store({ processes: [{ command: "another-program", ending: "exit" }] }), profile, { recursive: true });
  expect(report([profile]).stdout).toContain("another-program");
});

test.each([
  ["today's", () => copyOf(raw)],
  ["version 1's", () => version1("host")],
])("a profile in %s format that is damaged afterwards is refused", (_, make) => {
  const profile = make();
  expect(report([profile]).stdout).toBe(cached([profile]));
  const file = join(profile, "sites", readdirSync(join(profile, "sites"))[0]!);
  writeFileSync(file, readFileSync(file).fill(0));
  expect(report([profile])).toMatchObject({ status: 2, stderr: expect.stringContaining(`${file} is damaged`) });
  rmSync(file);
  expect(report([profile])).toMatchObject({ status: 2, stderr: expect.stringContaining(`${file} is missing`) });
});

test("readers at once agree, and write nothing into a finished profile", async () => {
  const profile = await finished(copyOf(raw));
  const listing = () => readdirSync(profile, { recursive: true });
  const before = listing();
  const read = () => promisify(execFile)(TIDEMARK, ["report", profile], { env: { ...process.env, ...env } });
  const texts = (await Promise.all([read(), read(), read()])).map(({ stdout }) => stdout);
  expect(texts).toEqual(Array(3).fill(cached([profile])));
  expect(listing()).toEqual(before);
});

test("analyses and reports reach for nothing that the key leaves out", () => {
  const OUTSIDE = /"node:(?:fs|os|child_process)|process\.(?:env|cwd)|Date\.now|new Date\(\)/;
  const sources = ["analysis", "report"].flatMap((folder) =>
    readdirSync(join(ROOT, "src", folder), { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  const reaching = sources.filter(
    (name) => name.endsWith(".ts") && OUTSIDE.test(readFileSync(join(ROOT, "src", name), "utf8")),
  );
  // Comparisons are not cached.
  expect(reaching.sort()).toEqual(["analysis/answer-cache.ts", "analysis/compare/endings.ts", "report/terminal.ts"]);
});

test("a stored call tree and blame give the answers of fresh ones, under each choice of options", async () => {
  const { profile } = record([compile("tests/collectors/heap/programs/many_stacks.c"), "14"]);
  const top = (cache: string, flags: string[]) =>
    tidemark(["top", profile, "--json", ...flags], { env: { TIDEMARK_CACHE: cache } }).stdout;
  const cache = scratch();
  const choices = [[], ["--by", "stack"], ["--skip-frames", "branch"]];
  const fresh = choices.map((flags) => top("/dev/null/none", flags));
  expect(new Set(fresh).size).toBe(3);
  for (const _ of ["stores", "reads"]) expect(choices.map((flags) => top(cache, flags))).toEqual(fresh);
  expect(readdirSync(join(cache, "derived"))).toHaveLength(3);
});
