import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readManifest } from "../../src/profile/manifest.ts";
import { MPI_ENV as env } from "../clusters/support.ts";
import { compile, execute, needs, record, scratch, TIDEMARK, tidemark, tidemarkJson } from "../support/index.ts";

function leaksAndRanks(profile: string) {
  const rows = tidemarkJson(["top", profile, "--by", "function", "--blame", "caller", "--limit", "0"]);
  return {
    leaks: rows.find((row) => row.function === "leak_per_rank").count,
    ranks: [...new Set(tidemarkJson(["report", profile]).processes.map(({ rank }) => rank))].sort(),
  };
}

describe.each([
  ["openmpi", "libopenmpi-dev"],
  ["mpich", "libmpich-dev"],
])("under %s", (kind, debianPackage) => {
  const installed = needs(`mpirun.${kind}`, debianPackage) && needs(`mpicc.${kind}`, debianPackage);

  test.runIf(installed)("ranks share one profile, and a second job never mixes into it", () => {
    const program = compile("tests/launch/programs/ranks.c", [], { compiler: `mpicc.${kind}` });
    const cwd = scratch();
    const launch = (ranks: number, ...flags: string[]) =>
      execute([`mpirun.${kind}`, "-np", `${ranks}`, TIDEMARK, "run", ...flags, "--", program], { cwd, env });

    const first = launch(3);
    expect(first.status).toBe(0);
    const [name, ...others] = readdirSync(cwd);
    expect(others).toEqual([]);
    expect(first.stderr.match(/^tidemark.*/gm)).toEqual([`tidemark: read the profile with: tidemark report ${name}`]);
    expect(launch(2, "-o", name!).stderr).toContain("already holds a profile");
    expect(leaksAndRanks(join(cwd, name!))).toEqual({ leaks: 1 + 2 + 3, ranks: [0, 1, 2] });

    expect(launch(3, "-o", name!, "--force", "--ranks", "0,2").status).toBe(0);
    expect(leaksAndRanks(join(cwd, name!))).toEqual({ leaks: 1 + 3, ranks: [0, 2] });
  });

  test.runIf(installed)("a RANK that mpirun inherited is not the rank, and one that is set below it is", () => {
    const program = compile("tests/launch/programs/ranks.c", [], { compiler: `mpicc.${kind}` });
    const [inside, outside, nested] = [0, 1, 2].map(() => join(scratch(), "p"));
    const mpirun = [`mpirun.${kind}`, "-np", "2"];
    const inherited = { env: { ...env, RANK: "0", WORLD_SIZE: "8", LOCAL_RANK: "0" } };
    execute([...mpirun, TIDEMARK, "run", "--raw", "-o", inside, program], inherited);
    execute([TIDEMARK, "run", "--raw", "--only", "ranks", "-o", outside, ...mpirun, program], inherited);
    for (const profile of [inside, outside]) expect(leaksAndRanks(profile)).toEqual({ leaks: 1 + 2, ranks: [0, 1] });

    const worker = `RANK=$((5 + \${OMPI_COMM_WORLD_RANK:-$PMI_RANK})) WORLD_SIZE=8 ${program}; true`;
    execute([...mpirun, TIDEMARK, "run", "--raw", "--only", "ranks", "-o", nested, "sh", "-c", worker], { env });
    expect(leaksAndRanks(nested).ranks).toEqual([5, 6]);
  });
});

const step = { SLURM_JOB_ID: "77", SLURM_STEP_ID: "0", SLURM_STEP_NUM_TASKS: "4" };
const flux = (id: string, rank: number) => ({
  ...step,
  SLURM_PROCID: "0",
  FLUX_JOB_ID: id,
  FLUX_JOB_SIZE: "2",
  FLUX_TASK_RANK: `${rank}`,
});
const worker = (agent: string, rank: number, attempt = 0) => ({
  TORCHELASTIC_RUN_ID: "none",
  TORCHELASTIC_ERROR_FILE: `/tmp/torchelastic_a/none_${agent}/attempt_${attempt}/${rank}/error.json`,
  RANK: `${rank}`,
  WORLD_SIZE: "2",
  LOCAL_WORLD_SIZE: "2",
});
const onNode = (agent: string, id: string, rank: number, attempt = 0) => ({
  ...worker(agent, rank, attempt),
  WORLD_SIZE: "4",
  TORCHELASTIC_RUN_ID: id,
});
const task = (rank: number, more = {}) => ({ ...step, SLURM_PROCID: `${rank}`, ...more });
const pmix = (rank: number) => ({ PMIX_NAMESPACE: "prterun-host-7@1", PMIX_RANK: `${rank}` });
const named = (id: string, more = {}) => ({ TIDEMARK_JOB_ID: id, ...more });
const loneStep = (id: string) => named("a", task(0, { SLURM_STEP_ID: id, SLURM_STEP_NUM_TASKS: "1" }));

describe("the ranks of a job", () => {
  test.each([
    ["srun", task(0), task(3), task(1, { SLURM_STEP_ID: "1" })],
    ["a requeued job", task(0), task(1), task(2, { SLURM_RESTART_COUNT: "1" })],
    ["an interactive srun", task(0), task(1), task(0)],
    ["a launcher that repeats its id", pmix(0), pmix(1), pmix(1)],
    ["a launcher that repeats its id for more ranks", task(0), task(1), task(5, { SLURM_STEP_NUM_TASKS: "8" })],
    ["Flux", flux("ƒ2AB", 0), flux("ƒ2AB", 1), flux("ƒ3AB", 1)],
    ["torchrun", worker("x", 0), worker("x", 1), worker("y", 0)],
    ["torchrun after a restart", worker("x", 0), worker("x", 0, 1), worker("y", 1)],
    ["torchrun on two nodes", onNode("x", "a", 0), onNode("y", "a", 2), onNode("x", "b", 1)],
    ["torchrun with one id twice", onNode("x", "a", 0), onNode("x", "a", 0, 1), onNode("z", "a", 0)],
    ["the user, over steps of one task", loneStep("0"), loneStep("1"), loneStep("1")],
    ["the user", named('a "\\ b'), named('a "\\ b'), named("b")],
  ])("under %s share a profile, which the next job does not join", (_, rank, otherRank, nextJob) => {
    const profile = join(scratch(), "p");
    const run = (env, ...flags) => tidemark(["run", "--raw", ...flags, "-o", profile, "true"], { env });
    const runs = () => readdirSync(join(profile, "captures")).length / 2;
    expect([run(rank, "--force").status, run(otherRank, "--force").status, runs()]).toEqual([0, 0, 2]);
    expect(run(nextJob)).toMatchObject({ status: 2, stderr: expect.stringContaining("already holds a profile") });
    expect([run(nextJob, "--force").status, runs()]).toEqual([0, 1]);
  });

  test("that all start at once, twice under one id, leave the second job whole", async () => {
    const profile = join(scratch(), "p");
    for (const program of ["true", "false"]) {
      const ranks = [0, 1, 2, 3].map((rank) =>
        spawn(TIDEMARK, ["run", "--raw", "--force", "-o", profile, program], {
          env: { ...process.env, ...task(rank) },
        }),
      );
      await Promise.all(ranks.map((rank) => once(rank, "exit")));
    }
    const { processes } = tidemarkJson(["report", profile]);
    expect(processes.map(({ rank, command }) => `${rank} ${command}`).sort()).toEqual(
      [0, 1, 2, 3].map((rank) => `${rank} false`),
    );
  });

  test("get a second folder when they repeat an id without -o", () => {
    const cwd = scratch();
    for (const rank of [0, 1, 1, 0]) tidemark(["run", "--raw", "true"], { cwd, env: task(rank) });
    const names = ["true-slurm-77.0-2.tidemark", "true-slurm-77.0.tidemark"];
    expect(readdirSync(cwd).sort()).toEqual(names);
    for (const name of names) expect(readdirSync(join(cwd, name, "captures"))).toHaveLength(4);
  });

  test("that cannot know each other are refused", () => {
    expect(record(["true"], { env: onNode("x", "none", 0) })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--rdzv-id"),
    });
  });
});

test("each run of a batch script, or of a shell under srun or Flux, is a job of its own", () => {
  const lone = [
    { SLURM_JOB_ID: "77" },
    { ...step, SLURM_STEP_NUM_TASKS: "1" },
    { ...flux("f1", 0), FLUX_JOB_SIZE: "1" },
  ];
  for (const env of lone) {
    const [first, second] = [0, 1].map(() => readManifest(record(["true"], { env }).profile).jobId);
    expect(first).not.toBe(second);
  }
});
