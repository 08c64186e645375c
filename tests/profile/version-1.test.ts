// What the first release stored must open whole, for good.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseModel } from "../../src/allocator-model/parse.ts";
import { open } from "../../src/api/index.ts";
import type { Profile } from "../../src/api/tidemark.d.ts";
import { readParquet } from "../../src/profile/sql.ts";
import { ROOT, scratch, tidemark } from "../support/index.ts";

const FIXTURES = join(ROOT, "tests/fixtures/version-1");
const FINISHED = ["host", "numa", "cuda", "pools"];
const MiB = 1 << 20;

function copyOf(name: string): string {
  const copy = join(scratch(), `${name}.tidemark`);
  cpSync(join(FIXTURES, name), copy, { recursive: true });
  return copy;
}

async function reading(name: string, check: (profile: Profile) => Promise<void>) {
  const profile = await open(copyOf(name));
  await check(profile).finally(() => profile.close());
}

const tablesOf = (name: string) =>
  readdirSync(join(FIXTURES, name)).filter((entry) => !/^(journal|manifest)/.test(entry));

test("the fixtures have all 69 tables of version 1", () => {
  expect(new Set(FINISHED.flatMap(tablesOf)).size).toBe(69);
});

test.each(FINISHED)("every value that is stored in %s is read", (name) =>
  reading(name, async (profile) => {
    for (const table of tablesOf(name)) {
      const folder = join(FIXTURES, name, table);
      const stored = readParquet(readdirSync(folder).map((file) => join(folder, file)));
      const columns = Object.keys((await profile.query<object>(`FROM ${stored} LIMIT 1`))[0]!).map((key) => `"${key}"`);
      const [kept, read] = [stored, table].map((source) => `SELECT DISTINCT ${columns} FROM ${source}`);
      const differences = await profile.query(`(${kept} EXCEPT ${read}) UNION ALL (${read} EXCEPT ${kept})`);
      expect(differences, table).toEqual([]);
    }
  }),
);

const HOST = {
  spaces: {
    heap: { count: 1013, bytes: 8544673, peakBytes: 8 * MiB, leakedBytes: 11065, failedCount: 1 },
    mmap: { count: 1, leakedBytes: MiB },
    custom: { count: 1, leakedBytes: 512 },
  },
  processes: [{ host: "node1", exit: 0 }, { exit: 3 }],
};

test.each(
  Object.entries({
    host: HOST,
    "host-raw": HOST,
    numa: { spaces: { heap: { count: 2, peakBytes: 16 * MiB + 304 } }, numa: { remoteShare: 111 / 221 } },
    "numa-raw": { spaces: { heap: { peakBytes: 4 * MiB + 304 } }, numa: { remoteShare: 49 / 97 } },
    cuda: {
      spaces: { device: { count: 41, peakBytes: 67273728 }, pinned: { count: 3 }, managed: { bytes: 4 * MiB } },
      transfers: { h2d: { count: 26, bytes: 52132, timeNs: 28449 }, d2h: { count: 7 }, d2d: { bytes: 2000 } },
      kernels: { count: 45, timeNs: 286564 },
    },
    "cuda-raw": {
      spaces: { device: { count: 1, bytes: MiB }, managed: { count: 1, bytes: 8 * MiB } },
      transfers: { managedH2d: { bytes: 4 * 8 * MiB }, managedD2h: { bytes: 3 * 8 * MiB } },
      kernels: { count: 14 },
      memsets: { count: 5, bytes: 5 * MiB },
    },
    pools: { spaces: { pool: { count: 136, peakBytes: 148202610688, failedCount: 4 } } },
  }),
)("%s gives its known answers", (name, known) =>
  reading(name, async (profile) => expect(await profile.report()).toMatchObject(known)),
);

test("lines come from the profile, without the program", () =>
  reading("host", async (profile) => {
    const [largest] = await profile.top({ sort: "atPeakBytes" });
    expect(largest).toMatchObject({ function: "main", file: "/srv/app/host.c", line: 19, atPeakBytes: 8 * MiB });
  }));

test.each(
  Object.entries({
    "host-raw": { blocks: 2, endings: 2, failures: 1, phases: 2, resizes: 1, runs: 1, sizes: 16, threads: 3 },
    "numa-raw": { numa_accesses: 3, numa_bindings: 4, numa_distances: 4, numa_threads: 2, numa_touches: 4 },
    "cuda-raw": { gpu_calls: 26, gpu_graph_launches: 5, gpu_graph_nodes: 3, gpu_managed_events: 1455, nvtx_ranges: 3 },
  }),
)("the captures of %s give all their rows", (name, counts) =>
  reading(name, async (profile) => {
    const columns = Object.keys(counts).map((table) => `(SELECT count(*) FROM ${table}) AS ${table}`);
    expect(await profile.query(`SELECT ${columns}`)).toEqual([counts]);
  }),
);

test("the allocator model in a profile opens", () =>
  reading("pools", async (profile) => {
    const [{ text }] = await profile.query<{ text: string }>("SELECT allocator_model AS text FROM gpu_drivers");
    expect(parseModel(text, "stored")).toMatchObject({ card: "NVIDIA H200", device: { poolBytes: MiB } });
  }));

test("the commands give a report, and a page for the browser", () => {
  const profile = copyOf("pools");
  expect(tidemark(["report", profile])).toMatchObject({ status: 0, stdout: expect.stringContaining("Findings") });
  expect(tidemark(["export", profile, "--format", "html", "-o", join(scratch(), "page.html")]).status).toBe(0);
});
