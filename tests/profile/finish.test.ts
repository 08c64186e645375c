import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, cpSync, readdirSync, readFileSync, statSync, watch, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { column, summary, top } from "../analysis/ask.ts";
import { compileText, output, record, scratch, TIDEMARK } from "../support/index.ts";

/** Allocates 1000 bytes for each line that it reads, and answers. */
const SOURCE = `#include <stdlib.h>
#include <unistd.h>
void *volatile sink;
int main(void) { for (char c; read(0, &c, 1) == 1 && (sink = malloc(1000)) && write(1, &c, 1) == 1;); }`;
let program: string;
let recorded: string;

beforeAll(() => {
  program = compileText("echo.c", SOURCE);
  recorded = record([program], { input: "\n\n\n" }).profile;
});

function copyOf(profile: string): string {
  const copy = join(scratch(), "copy.tidemark");
  cpSync(profile, copy, { recursive: true });
  return copy;
}

const captures = (profile: string) =>
  readdirSync(join(profile, "captures")).map((name) => join(profile, "captures", name));
const bytesOfMain = async (profile: string) => column(await top(profile), "bytes").main;

function fingerprint(folder: string) {
  const digest = (path: string) =>
    statSync(path).isFile() && createHash("sha1").update(readFileSync(path)).digest("hex");
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => [name, digest(join(folder, name))]);
}

function moveToAnotherHost(profile: string) {
  const bootId = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  const disguised = (text: string, name: string) => text.replaceAll(`${name}\0`, `${"z".repeat(name.length)}\0`);
  for (const path of captures(profile)) {
    writeFileSync(path, [bootId, hostname()].reduce(disguised, readFileSync(path, "latin1")), "latin1");
  }
}

test("a job that ended on another host is finished here, even if it was killed", async () => {
  const { profile } = record(["sh", "-c", "kill -KILL $$"]);
  moveToAnotherHost(profile);
  expect((await summary(profile)).processes).toMatchObject([{ ending: "signal", exit: 137 }]);
  expect(captures(profile)).toEqual([]);
});

test("the first reader turns captures into tables, and later ones change nothing", async () => {
  const profile = copyOf(recorded);
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(captures(profile)).toEqual([]);
  const finished = fingerprint(profile);
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(fingerprint(profile)).toEqual(finished);
});

test("a finished profile that --force replaces leaves nothing behind", async () => {
  const profile = copyOf(recorded);
  expect(await bytesOfMain(profile)).toBe(3000);
  output([TIDEMARK, "run", "--raw", "--force", "-o", profile, "--", program], { input: "\n" });
  expect(await bytesOfMain(profile)).toBe(1000);
});

test("readers that start together count each capture once", async () => {
  const profile = copyOf(recorded);
  const readers = [1, 2, 3].map(() => once(spawn(TIDEMARK, ["report", profile], { stdio: "ignore" }), "exit"));
  expect((await Promise.all(readers)).map(([status]) => status)).toEqual([0, 0, 0]);
  expect(await bytesOfMain(profile)).toBe(3000);
});

test.each(["journal", "processes", "stacks"])("a reader that is killed as it makes %s/ loses nothing", async (name) => {
  const profile = copyOf(recorded);
  const reader = spawn(TIDEMARK, ["report", profile], { stdio: "ignore" });
  const watcher = watch(profile, (_, made) => made === name && reader.kill("SIGKILL"));
  await once(reader, "exit");
  watcher.close();
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(readdirSync(join(profile, "journal"))).toEqual(["1"]);
});

test("a folder that cannot be written is read and left unchanged", () => {
  const profile = copyOf(recorded);
  const before = fingerprint(profile);
  // Root obeys permissions once it gives up the right to override them.
  const obedient = process.getuid!() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];
  chmodSync(profile, 0o555);
  const rows = JSON.parse(output([...obedient, TIDEMARK, "top", profile, "--json"]));
  chmodSync(profile, 0o755);
  expect(column(rows, "bytes").main).toBe(3000);
  expect(fingerprint(profile)).toEqual(before);
});

test("a running program is read any number of times, here or from another host, and finished later", async () => {
  const profile = join(scratch(), "live.tidemark");
  const run = spawn(TIDEMARK, ["run", "--raw", "-o", profile, "--", program], { stdio: ["pipe", "pipe", "inherit"] });
  let remote: string;
  try {
    for (const bytes of [1000, 2000]) {
      run.stdin.write("\n");
      await once(run.stdout, "data");
      expect(await bytesOfMain(profile)).toBe(bytes);
    }
    expect((await summary(profile)).processes).toMatchObject([{ ending: "running", exit: null }]);
    expect(readdirSync(profile).sort()).toEqual(["captures", "manifest.json"]);
    remote = copyOf(profile);
  } finally {
    run.stdin.end("\n");
    await once(run, "exit");
  }
  expect(await bytesOfMain(profile)).toBe(3000);
  expect(captures(profile)).toEqual([]);

  moveToAnotherHost(remote);
  const before = fingerprint(remote);
  expect(await bytesOfMain(remote)).toBe(2000);
  expect(fingerprint(remote)).toEqual(before);
});
