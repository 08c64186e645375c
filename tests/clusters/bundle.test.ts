import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { findProgram } from "../../src/find-program.ts";
import { findCupti } from "../../src/launch/cuda/toolkit.ts";
import { column, summary, top } from "../analysis/ask.ts";
import { compile, execute, needs, type Options, output, scratch, TIDEMARK, tidemark } from "../support/index.ts";
import { echoProgram, MPI_ENV } from "./support.ts";

let bundle: string;
let echo: string;
beforeAll(() => {
  const built = join(scratch(), "built");
  output([TIDEMARK, "bundle", built], { timeout: 170_000 });
  bundle = join(scratch(), "moved");
  renameSync(built, bundle);
  echo = echoProgram();
});

/** With nothing at all on PATH, and no cache. */
const bare = (words: string[], { env, ...options }: Options = {}) =>
  execute([join(bundle, "bin/tidemark"), ...words], {
    input: "",
    ...options,
    env: { PATH: scratch(), HOME: "/nowhere", ...env },
  });
const bytesOfMain = async (profile: string) => column(await top(profile), "bytes").main;

test("a moved bundle records with neither Node nor a compiler, and passes on the exit status", async () => {
  const cwd = scratch();
  const words = ["run", "-o", "a b.tidemark", "--scratch", "local", "--", "/bin/sh", "-c", `${echo}; exit 7`];
  expect(bare(words, { cwd, input: "abc" })).toMatchObject({ status: 7, stdout: "abc" });
  expect(await bytesOfMain(join(cwd, "a b.tidemark"))).toBe(3000);
  expect(await summary(join(cwd, "a b.tidemark"))).toMatchObject({ runs: [{ exit: 7 }] });
  expect(readdirSync(join(cwd, "local"))).toEqual([]);
});

test("the program is given only files of the bundle, the CUDA collector among them if it can be built", () => {
  const { stdout } = bare(["run", "/usr/bin/env"], { cwd: scratch() });
  const named = stdout.match(/\/[^=:\n]*libtidemark[^:\n]*/g)!;
  expect(named.filter((path) => !path.startsWith(bundle) || !existsSync(path))).toEqual([]);
  expect(stdout).toMatch(findCupti() ? /^TIDEMARK_CUDA_LIBRARY=/m : /^TIDEMARK_CUDA_ERROR=/m);
  expect(stdout).not.toMatch(/^tm_/m);
});

test("a second job is refused, and --force removes only a profile's own files", async () => {
  const profile = join(scratch(), "job.tidemark");
  bare(["run", "-o", profile, echo], { input: "abc" });
  expect(await bytesOfMain(profile)).toBe(3000);
  writeFileSync(join(profile, "notes.txt"), "mine");
  expect(bare(["run", "-o", profile, echo])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("already holds"),
  });
  expect(bare(["run", "--force", "-o", profile, "/nowhere"]).status).toBe(127);
  expect(await bytesOfMain(profile)).toBe(3000);
  bare(["run", "--force", "-o", profile, echo], { input: "a" });
  expect(await bytesOfMain(profile)).toBe(1000);
  expect(readFileSync(join(profile, "notes.txt"), "utf8")).toBe("mine");

  const other = scratch();
  mkdirSync(join(other, "sites"));
  expect(bare(["run", "--force", "-o", other, echo]).stderr).toContain("is not a profile");
  expect(tidemark(["bundle", other]).stderr).toContain("is not a bundle");
  expect(readdirSync(other)).toEqual(["sites"]);
});

test("what a bundle cannot do is refused in one line", () => {
  const spaced = join(scratch(), "a b");
  cpSync(bundle, spaced, { recursive: true });
  for (const { status, stderr } of [
    bare(["report", "x"]),
    bare(["run", "--trace", "numa", echo]),
    execute([`${spaced}/bin/tidemark`, "run", echo]),
  ]) {
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^tidemark: .*\n$/)]);
  }
});

test("its rank and an installation's join one profile", async () => {
  const profile = join(scratch(), "job.tidemark");
  const rank = (number: string) => ({ PALS_APID: "p", PALS_RANKID: number });
  bare(["run", "-o", profile, echo], { env: rank("0"), input: "a" });
  tidemark(["run", "-o", profile, echo], { env: rank("1"), input: "bc" });
  expect(await bytesOfMain(profile)).toBe(3000);
});

test.runIf(needs("mpirun.mpich", "mpich") && needs("mpicc.mpich", "libmpich-dev"))(
  "its ranks share a profile",
  async () => {
    const cwd = scratch();
    const program = compile("tests/launch/programs/ranks.c", [], { compiler: "mpicc.mpich" });
    output([findProgram("mpirun.mpich")!, "-np", "4", join(bundle, "bin/tidemark"), "run", program], {
      cwd,
      env: MPI_ENV,
    });
    const [name, ...others] = readdirSync(cwd);
    expect(others).toEqual([]);
    expect(column(await top(join(cwd, name!)), "count").leak_per_rank).toBe(1 + 2 + 3 + 4);
  },
);
