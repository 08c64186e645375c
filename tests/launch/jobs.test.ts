import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { currentJob } from "../../src/launch/job.ts";
import { MPI_ENV as env } from "../clusters/support.ts";
import { compile, execute, needs, scratch, TIDEMARK, tidemarkJson } from "../support/index.ts";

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
});

describe("job ids", () => {
  const step = { SLURM_JOB_ID: "77", SLURM_STEP_ID: "0", SLURM_STEP_NUM_TASKS: "4" };
  const worker = (agent: string, rank: number) => ({
    TORCHELASTIC_RUN_ID: "none",
    TORCHELASTIC_ERROR_FILE: `/tmp/torchelastic_a/none_${agent}/attempt_0/${rank}/error.json`,
    WORLD_SIZE: "2",
    LOCAL_WORLD_SIZE: "2",
  });
  const twoNodes = (agent: string, id: string) => ({ ...worker(agent, 0), WORLD_SIZE: "4", TORCHELASTIC_RUN_ID: id });

  test.each([
    ["srun", { ...step, SLURM_PROCID: "0" }, { ...step, SLURM_PROCID: "3" }, { ...step, SLURM_STEP_ID: "1" }],
    ["a requeued job", step, step, { ...step, SLURM_RESTART_COUNT: "1" }],
    ["torchrun", worker("x", 0), worker("x", 1), worker("y", 0)],
    ["torchrun on two nodes", twoNodes("x", "a"), twoNodes("y", "a"), twoNodes("x", "b")],
    ["the user", { TIDEMARK_JOB_ID: "a", ...step }, { TIDEMARK_JOB_ID: "a" }, { TIDEMARK_JOB_ID: "b", ...step }],
  ])("from %s are the same within a job, and differ in the next", (_, rank, otherRank, nextJob) => {
    expect(currentJob(otherRank)).toEqual({ id: currentJob(rank).id, shared: true });
    expect(currentJob(nextJob).id).not.toBe(currentJob(rank).id);
  });

  test("each run of a batch script, or of a shell under srun, is a job of its own", () => {
    for (const variables of [{ SLURM_JOB_ID: "77" }, { ...step, SLURM_STEP_NUM_TASKS: "1" }]) {
      expect(currentJob(variables).shared).toBe(false);
      expect(currentJob(variables).id).not.toBe(currentJob(variables).id);
    }
  });

  test("nodes that cannot know each other are refused", () => {
    expect(() => currentJob(twoNodes("x", "none"))).toThrow(/--rdzv-id/);
  });
});
