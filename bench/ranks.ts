/** One machine cannot run 1,024 ranks, so the captures of a real job of 8 are copied, as if from 128 hosts. */

import { rmSync } from "node:fs";
import type { Choice } from "./benchmarks.ts";
import { copyOverHosts, linkedCopy } from "./captures.ts";
import { costOf, demand, medianCost, printRow, queried, run, TIDEMARK } from "./measure.ts";
import { compiled } from "./workloads.ts";

export const REAL_RANKS = 8;
const SHARED_MEMORY_ONLY = ["UCX_TLS=self,sm", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"];
const ANYWHERE = [
  "OMPI_ALLOW_RUN_AS_ROOT=1",
  "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
  "OMPI_MCA_rmaps_base_oversubscribe=1",
];

/** `kind` is the ending of Debian's mpicc and mpirun: mpich or openmpi. Returns the unfinished profile. */
export function recordJob(kind: string): string {
  const job = `job-${kind}.tidemark`;
  rmSync(job, { recursive: true, force: true });
  const rank = [TIDEMARK, "run", "--raw", "-o", job, "--", compiled(`mpicc.${kind}`, "mpi_rank.c")];
  run(["env", ...SHARED_MEMORY_ONLY, ...ANYWHERE, `mpirun.${kind}`, "-np", `${REAL_RANKS}`, ...rank]);
  return job;
}

export function manyRanks(kind: string, { rounds, small }: Choice): void {
  const hosts = small ? 16 : 128;
  const [job, many, copy] = [recordJob(kind), "many.tidemark", "copy.tidemark"];
  copyOverHosts(job, REAL_RANKS, hosts, many);
  const report = [TIDEMARK, "report", copy];
  const results = Array.from({ length: rounds }, () => {
    linkedCopy(many, copy);
    return { first: costOf(report), later: costOf(report) };
  });

  const sql =
    "SELECT count(DISTINCT rank) AS ranks, count(*) AS sites, sum(count) AS count FROM sites JOIN processes USING (process_id)";
  const [few, { ranks, sites, count }] = [queried(job, sql), queried(copy, sql)];
  demand(ranks === hosts * REAL_RANKS && count === hosts * few.count!, "the ranks do not add up");
  console.log(`${ranks} ranks of ${Math.round(sites! / ranks!)} stacks each, copied from a real job of ${REAL_RANKS}`);
  printRow("", "wall s", "CPU s");
  for (const which of ["first", "later"] as const) {
    const { wall, cpu } = medianCost(results.map((result) => result[which]));
    printRow(`${which} report`, wall.toFixed(1), cpu.toFixed(1));
  }
  for (const folder of [many, copy]) rmSync(folder, { recursive: true });
}
