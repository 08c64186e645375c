import { spawnSync } from "node:child_process";
import { readlinkSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { onceUnderLock } from "../../src/file-lock.ts";
import { ensureBuilt } from "../../src/launch/collectors/build.ts";
import { output, scratch } from "../support/index.ts";

beforeEach(() => void vi.stubEnv("TIDEMARK_CACHE", scratch()));
afterEach(() => void vi.unstubAllEnvs());

function tinyArtefact() {
  const source = join(scratch(), "tiny.cpp");
  const write = (word: string) =>
    writeFileSync(source, `extern "C" int puts(const char*); int main() { puts("${word}"); }`);
  let builds = 0;
  const build = async () => {
    const artefact = { file: "tiny", sources: [source], compileFlags: [], linkFlags: [] };
    const [path] = await ensureBuilt([artefact], (_step, done) => (builds += Number(done === 0)));
    return output([path!]).trim();
  };
  return { source, write, build, builds: () => builds };
}

test("a build is made once, and again only when its source's content changes", async () => {
  const { source, write, build, builds } = tinyArtefact();
  write("old");
  utimesSync(source, 1, 1);
  expect(await Promise.all([build(), build(), build()])).toEqual(["old", "old", "old"]);
  write("old");
  utimesSync(source, 2, 2);
  expect([await build(), builds()]).toEqual(["old", 1]);
  write("new");
  utimesSync(source, 2, 2);
  expect([await build(), builds()]).toEqual(["new", 2]);
});

test("a cache whose path LD_PRELOAD cannot hold is refused", async () => {
  vi.stubEnv("TIDEMARK_CACHE", join(scratch(), "two words"));
  const { write, build } = tinyArtefact();
  write("any");
  await expect(build()).rejects.toThrow(/a space.*set TIDEMARK_CACHE/);
});

test("the lock of a process that died is taken over", async () => {
  const lock = join(scratch(), "lock");
  symlinkSync(`${spawnSync("true").pid}@${hostname()} ${readlinkSync("/proc/self/ns/pid")}`, lock);
  const owners: string[] = [];
  const work = () => void owners.push(readlinkSync(lock));
  await Promise.all([1, 2].map(() => onceUnderLock(lock, () => owners.length > 0, work)));
  expect(owners).toEqual([expect.stringMatching(`^${process.pid}@`)]);
}, 30_000);
