import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findProgram } from "../../src/find-program.ts";
import { MiB, scenario } from "../analysis/scenario.ts";
import { compile, execute, needs, ROOT, scratch, TIDEMARK, tidemark, tidemarkJson } from "../support/index.ts";
import { MPI_ENV } from "./support.ts";

const RANKS = [0, 1, 2, 3, 4, 5, 6, 7];

const perRank = (profile: string, name: string) =>
  tidemarkJson([
    "query",
    profile,
    `SELECT rank, sum(count) AS count, sum(bytes) AS bytes FROM site_lines WHERE function = '${name}' AND space = 'heap'
     GROUP BY rank ORDER BY rank`,
  ]);
const exchanges = RANKS.map((rank) => ({ rank, count: 100 * (rank + 1), bytes: 6400 * (rank + 1) }));

describe.each([
  ["openmpi", "libopenmpi-dev"],
  ["mpich", "libmpich-dev"],
])("8 ranks of %s", (kind, debianPackage) => {
  const installed = needs(`mpirun.${kind}`, debianPackage) && needs(`mpicc.${kind}`, debianPackage);
  const launch = (flags: string[], ...words: string[]) => {
    const program = compile("tests/clusters/uneven.c", [], { compiler: `mpicc.${kind}` });
    const profile = join(scratch(), "job.tidemark");
    const run = [TIDEMARK, "run", "-o", profile, ...flags, "--", program, ...words];
    return { profile, ...execute([`mpirun.${kind}`, "-np", "8", ...run], { env: MPI_ENV }) };
  };

  test.runIf(installed)("are each counted exactly, and the one that holds more is named with its line", () => {
    const { profile, status } = launch(["--scratch", scratch()]);
    expect(status).toBe(0);
    expect(perRank(profile, "exchange")).toEqual(exchanges);
    expect(tidemarkJson(["query", profile, "SELECT DISTINCT rank_count FROM runs"])).toEqual([{ rank_count: 8 }]);
    const { ranks, warnings } = tidemarkJson(["report", profile]);
    expect(warnings.map(({ code }) => code)).not.toContain("scratch-copy");
    expect(ranks).toMatchObject({ count: 8, died: [] });
    expect(ranks.spreads.find(({ figure }) => figure === "heap.peakBytes")).toMatchObject({
      mostRank: 5,
      outliers: [{ rank: 5, cause: { function: "solve" } }],
    });
  });

  test.runIf(installed)("stay whole when one is killed, and the launcher ends the rest", () => {
    const { profile, status } = launch([], "die");
    expect(status).not.toBe(0);
    expect(perRank(profile, "exchange")).toEqual(exchanges);
    const { ranks, processes } = tidemarkJson(["report", profile]);
    expect(ranks.died).toContain(3);
    expect(processes.find(({ rank }) => rank === 3).ending).toBe("signal");
  });
});

// Opt-in: it runs where torchrun is on PATH.
test.runIf(findProgram("torchrun"))("torchrun's workers are ranks of one profile", { timeout: 700_000 }, () => {
  const profile = join(scratch(), "job.tidemark");
  const torchrun = ["torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", "29617"];
  const { status, stderr } = tidemark(
    ["run", "--raw", "-o", profile, "--", ...torchrun, join(ROOT, "tests/clusters/worker.py")],
    {
      env: { GLOO_SOCKET_IFNAME: "lo" },
      timeout: 300_000,
    },
  );
  expect(status, stderr).toBe(0);
  expect(tidemark(["finish", profile], { timeout: 300_000 }).status).toBe(0);
  const sql = `SELECT rank, sum(count) AS count FROM site_lines
    WHERE function = 'hold' AND space = 'heap' AND min_size = 4 * ${MiB} GROUP BY rank ORDER BY rank`;
  expect(tidemarkJson(["query", profile, sql])).toEqual([
    { rank: 0, count: 3 },
    { rank: 1, count: 6 },
  ]);
});

test.each([
  { ranks: [0, 2, 3], of: null, code: "ranks-missing", says: "rank 1:", status: 2 },
  { ranks: [1, 2, 3], of: 5, code: "ranks-missing", says: "rank 0 and 1 more:", status: 2 },
  { ranks: [0, 1, 2], of: 4, code: "ranks-missing", says: "rank 3:", status: 2 },
  { ranks: [4, 5], of: 8, code: "ranks-elsewhere", says: "2 of the job's 8 ranks", status: 0 },
])("ranks $ranks of $of give $code, and check exits with $status", async ({ ranks, of, code, says, status }) => {
  const blocks = [{ stack: "main a.c:20", size: MiB }];
  const runs = ranks.map((rank) => ({ run_id: rank + 1, rank, rank_count: of, host: "node1", pid: 1 }));
  const profile = await scenario(
    ranks.map((rank) => ({ rank, blocks })),
    { runs },
  );
  expect(tidemarkJson(["report", profile]).warnings).toMatchObject([{ code, message: expect.stringContaining(says) }]);
  expect(tidemark(["check", profile, "--max", "heap.peakBytes=1GiB"]).status).toBe(status);
});

describe("the spread", () => {
  const job = (sizes: number[]) =>
    scenario(
      sizes.map((size, rank) => ({ rank, blocks: [{ stack: "grid a.c:7 < main a.c:20", size: size * MiB, to: 0.5 }] })),
    );
  const peaks = async (sizes: number[]) => tidemarkJson(["report", await job(sizes)]).ranks.spreads[0];

  test("has the least, the median and the most, and outliers on both sides", async () => {
    expect(await peaks([100, 102, 10, 101, 400, 99])).toMatchObject({
      figure: "heap.peakBytes",
      least: 10 * MiB,
      median: 100 * MiB,
      most: 400 * MiB,
      outliers: [
        { rank: 4, cause: { line: 7, difference: 300 * MiB } },
        { rank: 2, cause: { line: 7, difference: -90 * MiB } },
      ],
    });
    expect(tidemark(["report", await job([100, 400, 100])]).stdout).toMatch(
      /1 +heap\.peakBytes +400 MiB +4\.0x +\+300 MiB +grid/,
    );
  });

  test("has no outlier where ranks are nearly even, or evenly spread", async () => {
    expect((await peaks([100, 100, 100, 110])).outliers).toEqual([]);
    expect((await peaks([10, 20, 30, 40, 50, 60])).outliers).toEqual([]);
  });
});
