// A profile that gets its symbols from a later `finish` equals one that had them from the start.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Selection } from "../../src/analysis/selection.ts";
import { unresolvedFrames } from "../../src/analysis/unresolved-frames.ts";
import { openProfile } from "../../src/capture/finish/open-profile.ts";
import { TABLE_NAMES } from "../../src/profile/batch.ts";
import { readManifest, writeManifest } from "../../src/profile/manifest.ts";
import { summary, top } from "../analysis/ask.ts";
import { evaluate, python } from "../api/python.ts";
import { capturesIn } from "../clusters/support.ts";
import { SIMULATED } from "../collectors/numa/support.ts";
import { copyOf, finished, finishedInBatches } from "../profile/copies.ts";
import { journalOf, quiet } from "../profile/stored.ts";
import { compile, findPython, needs, output, record, scratch, TIDEMARK } from "../support/index.ts";
import { identify } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

/** With its own copy of operator new, which is nameless when the program is stripped. */
const build = (...flags: string[]) => compile("tests/symbols/programs/late.cpp", ["-static-libstdc++", ...flags]);

/** Every row of every table. */
async function contents(folder: string): Promise<Record<string, string[]>> {
  const profile = await openProfile(folder, quiet);
  const sql = TABLE_NAMES.map((table) => `SELECT '${table}' AS name, t::TEXT AS text FROM ${table} t`).join(
    " UNION ALL ",
  );
  const rows = await profile.database.rows(`FROM (${sql}) ORDER BY ALL`).finally(() => profile.close());
  const tables: Record<string, string[]> = {};
  for (const { name } of rows) tables[name] ??= [];
  for (const { name, text } of rows) tables[name]!.push(text);
  return tables;
}

async function hints(folder: string) {
  const profile = await openProfile(folder, quiet);
  return unresolvedFrames(await Selection.create(profile)).finally(() => profile.close());
}

async function without<T>(file: string, work: () => Promise<T>): Promise<T> {
  renameSync(file, `${file}.away`);
  return work().finally(() => renameSync(`${file}.away`, file));
}

/** Strips a program, and returns a debug folder with what it lost. */
function strip(program: string): { folder: string; file: string } {
  const id = identify(program).buildId!;
  const folder = scratch();
  const file = join(folder, ".build-id", id.slice(0, 2), `${id.slice(2)}.debug`);
  mkdirSync(dirname(file), { recursive: true });
  output(["objcopy", "--only-keep-debug", program, file]);
  output(["strip", program]);
  return { folder, file };
}

test("a debug file that comes late gives the same profile, and its loss changes nothing", async () => {
  const program = build();
  const { folder } = strip(program);
  const { profile } = record([program]);
  const fresh = copyOf(profile);
  expect((await top(profile))[0]!.function).toMatch(/^late\+0x/);
  expect(await hints(profile)).toMatchObject([
    { code: "unresolved-frames", message: expect.stringMatching(/of late;.*tidemark finish/) },
  ]);

  vi.stubEnv("TIDEMARK_DEBUG_DIRS", folder);
  const expected = await contents(fresh);
  expect(await contents(await finished(profile))).toEqual(expected);
  expect(await top(profile, { sort: "leakedBytes" })).toContainEqual(
    expect.objectContaining({ function: "lose(int)", line: 15, count: 100 }),
  );
  expect(await summary(profile)).toEqual(await summary(fresh));
  expect(await hints(profile)).toEqual([]);
  if (python) {
    const [late, early] = evaluate([profile, fresh], ...[0, 1].map((at) => `tidemark.load(p[${at}]).allocations()`));
    expect(late).toEqual(early);
  }

  await finished(profile);
  vi.unstubAllEnvs();
  await finished(profile);
  rmSync(program);
  expect(await contents(await finished(profile))).toEqual(expected);
  expect([journalOf(profile).length, readdirSync(join(profile, "frames")).length]).toEqual([2, 1]);
});

test.each(["sha1", "none"])(
  "a binary whose build id is %s is used when it is back, and no other build is",
  async (id) => {
    const program = build(`-Wl,--build-id=${id}`);
    const other = build(`-Wl,--build-id=${id}`, "-O0");
    const { profile } = record([program]);
    const expected = await contents(copyOf(profile));
    await without(program, async () => {
      const nameless = await contents(profile);
      expect(nameless.warnings).toEqual([expect.stringContaining("binary-missing")]);
      copyFileSync(other, program);
      expect(await contents(await finished(profile))).toEqual(nameless);
    });
    expect(await contents(await finished(profile))).toEqual(expected);
  },
);

test("batches that were read with and without the binary agree afterwards, also in format version 1", async () => {
  const program = build();
  const { profile } = record(["sh", "-c", `${program}; ${program} again; true`]);
  const { id, ...manifest } = readManifest(profile);
  writeManifest(profile, { ...manifest, version: 1 });
  for (const path of capturesIn(profile)) renameSync(path, path.replace(`.${id}`, ""));
  const expected = await contents(copyOf(profile));
  const last = capturesIn(profile).findLast((path) => readFileSync(path).includes(`${program}\0again`))!;
  await without(last, () => without(program, () => finishedInBatches(profile)));
  await contents(profile);
  // Several batches cannot tell apart the variables that have one name and size, and no line.
  const distinct = (tables: Record<string, string[]>) => ({ ...tables, variables: [...new Set(tables.variables)] });
  expect(distinct(await contents(await finished(profile)))).toEqual(distinct(expected));
});

const interpreter = findPython("3.12");

test.runIf(interpreter)("Python's frames find their places once the interpreter is back", async () => {
  // A copy of the library that holds the interpreter's loop, or else of the program.
  const library = output(["ldd", interpreter!]).match(/\/\S+\/libpython\S+/)?.[0];
  const copy = join(scratch(), basename(library ?? interpreter!));
  copyFileSync(library ?? interpreter!, copy);
  const env = { PYTHONHOME: dirname(dirname(interpreter!)), ...(library && { LD_PRELOAD: copy }) };
  const script = "def make(size): return bytearray(size)\nkept = list(map(make, [1 << 20] * 5))";
  const { profile } = record([library ? interpreter! : copy, "-S", "-c", script], { env });
  const fresh = await finished(copyOf(profile));
  const keptIn = (folder: string) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".capture"));
  const expected = await contents(fresh);
  await without(copy, async () => finished(await finished(profile)));
  expect([keptIn(fresh).length, keptIn(profile).length, capturesIn(profile)]).toEqual([0, 2, []]);
  expect((await contents(profile)).stacks).not.toEqual(expected.stacks);
  expect(await contents(await finished(profile))).toEqual(expected);
  expect(keptIn(profile)).toEqual([]);
});

test.runIf(needs("objdump", "binutils"))("NUMA's machine code comes late too", async () => {
  const program = compile("tests/collectors/numa/programs/placement.c");
  const { profile } = record([program, "serial", "16", "200"], { flags: SIMULATED });
  const expected = await contents(copyOf(profile));
  expect(expected.numa_instructions!.length).toBeGreaterThan(0);
  await without(program, () => finished(profile));
  expect(await contents(await finished(profile))).toEqual(expected);
});

/** A debuginfod server on loopback, for the files of some build ids. A null stands for one that it never sends. */
async function serve(files: Record<string, string | null>) {
  const asked: string[] = [];
  const server = createServer((request, response) => {
    asked.push(request.url!);
    const file = files[/^\/buildid\/(\w+)\/debuginfo$/.exec(request.url!)?.[1] ?? ""];
    if (file !== null) response.writeHead(file ? 200 : 404).end(file && readFileSync(file));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, asked };
}

test.runIf(needs("dwz"))("finish, and nothing else, fetches debug files, and only the right ones", async () => {
  const [program, sibling] = [build(), build("-O1")];
  const shared = join(scratch(), "shared.debug");
  output(["dwz", "-m", shared, program, sibling]);
  const [id, sharedId] = [identify(program).buildId!, identify(shared).buildId!];
  const { folder, file } = strip(program);
  const { profile } = record([program]);
  vi.stubEnv("TIDEMARK_DEBUG_DIRS", folder);
  const expected = await contents(copyOf(profile));
  vi.unstubAllEnvs();
  renameSync(shared, `${shared}.served`);

  const [silent, wrong] = [await serve({ [id]: null }), await serve({ [id]: sibling })];
  const right = await serve({ [id]: file, [sharedId]: `${shared}.served` });
  const cache = join(scratch(), "cache");
  const run = (command: string, ...servers: { url: string }[]) => {
    const DEBUGINFOD_URLS = servers.map(({ url }) => url).join(" ");
    const env = {
      ...process.env,
      DEBUGINFOD_URLS,
      DEBUGINFOD_CACHE_PATH: cache,
      DEBUGINFOD_TIMEOUT: servers.includes(silent) ? "1" : "90",
    };
    return promisify(execFile)(TIDEMARK, [command, profile], { env });
  };
  await run("top", right);
  expect(right.asked).toEqual([]);
  const nameless = await contents(profile);
  expect((await run("finish", silent)).stderr).toContain("sent nothing for 1 s");
  expect((await run("finish", wrong)).stderr).toContain("sent another file");
  expect([await contents(profile), existsSync(join(cache, id, "debuginfo"))]).toEqual([nameless, false]);
  await run("finish", wrong, right);
  expect(await contents(profile)).toEqual(expected);
  await run("finish", right);
  expect(right.asked.filter((url) => url.includes(id))).toHaveLength(1);
});
