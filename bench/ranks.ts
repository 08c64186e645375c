/** One machine cannot run 1,024 ranks, so the captures of a real job of 8 are copied, as if from 128 hosts. */
import { copyFileSync, linkSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CaptureFile } from "../src/capture/capture-file.ts";
import { placeRecords, WORD_BYTES } from "../src/capture/record-type.ts";
import { RECORDS, type RecordName } from "../src/capture/records/index.ts";
import { UserError } from "../src/errors.ts";
import { PACKAGE_ROOT } from "../src/package-root.ts";
import { type Command, cpuSeconds, printRow, run } from "./measure.ts";
import { compiled } from "./workloads.ts";

const TIDEMARK = join(PACKAGE_ROOT, "bin/tidemark");
const [REAL_RANKS, HOSTS] = [8, 128];
const LAYOUT = placeRecords(RECORDS);
const SHARED_MEMORY_ONLY = ["UCX_TLS=self,sm", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"];
const ANYWHERE = [
  "OMPI_ALLOW_RUN_AS_ROOT=1",
  "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
  "OMPI_MCA_rmaps_base_oversubscribe=1",
];

function offsetOf(capture: CaptureFile, record: RecordName, field: string): number {
  const { offset } = LAYOUT.find(({ name }) => name === record)!.fields.find(({ name }) => name === field)!;
  return capture.first(record)!.ref * WORD_BYTES + offset;
}

function multiply(job: string, target: string): void {
  mkdirSync(join(target, "captures"), { recursive: true });
  copyFileSync(join(job, "manifest.json"), join(target, "manifest.json"));
  for (const name of readdirSync(join(job, "captures"))) {
    const data = readFileSync(join(job, "captures", name));
    const capture = new CaptureFile(data, name);
    const rankAt = offsetOf(capture, capture.first("Process") ? "Process" : "Run", "rank");
    const rank = data.readInt32LE(rankAt);
    for (let host = 0; host < HOSTS; host++) {
      for (const field of ["host", "bootId"]) data.write(`node${host}\0`, offsetOf(capture, "Writer", field));
      data.writeInt32LE(host * REAL_RANKS + rank, rankAt);
      writeFileSync(join(target, "captures", `node${host}-${name}`), data);
    }
  }
}

function linkedCopy(profile: string, copy: string): void {
  rmSync(copy, { recursive: true, force: true });
  mkdirSync(join(copy, "captures"), { recursive: true });
  const captures = readdirSync(join(profile, "captures")).map((name) => join("captures", name));
  for (const name of ["manifest.json", ...captures]) linkSync(join(profile, name), join(copy, name));
}

function timed(command: Command): { wall: number; cpu: number } {
  const began = performance.now();
  const cpu = cpuSeconds(command);
  return { wall: (performance.now() - began) / 1000, cpu };
}

/** `kind` is the ending of Debian's mpicc and mpirun: mpich or openmpi. */
export function manyRanks(kind: string, rounds: number): void {
  const [job, many, copy] = ["job", "many", "copy"].map((name) => `${name}-${kind}.tidemark`) as [
    string,
    string,
    string,
  ];
  const rank = [TIDEMARK, "run", "--raw", "-o", job, "--", compiled(`mpicc.${kind}`, "mpi_rank.c")];
  run(["env", ...SHARED_MEMORY_ONLY, ...ANYWHERE, `mpirun.${kind}`, "-np", `${REAL_RANKS}`, ...rank]);
  multiply(job, many);
  const report = [TIDEMARK, "report", copy];
  const results = Array.from({ length: rounds }, () => {
    linkedCopy(many, copy);
    return { first: timed(report), later: timed(report) };
  });

  const sql =
    "SELECT count(DISTINCT rank) AS ranks, count(*) AS sites, sum(count) AS count FROM sites JOIN processes USING (process_id)";
  const [few, all] = [job, copy].map(
    (profile) => JSON.parse(run([TIDEMARK, "query", profile, sql, "--json"]).stdout)[0],
  );
  if (all.ranks !== HOSTS * REAL_RANKS || all.count !== HOSTS * few.count)
    throw new UserError("the ranks do not add up");
  console.log(
    `${all.ranks} ranks of ${Math.round(all.sites / all.ranks)} stacks each, copied from a real job of ${REAL_RANKS}`,
  );
  printRow("", "wall s", "CPU s");
  for (const which of ["first", "later"] as const) {
    const median = (key: "wall" | "cpu"): string =>
      results
        .map((result) => result[which][key])
        .sort((a, b) => a - b)
        [rounds >> 1]!.toFixed(1);
    printRow(`${which} report`, median("wall"), median("cpu"));
  }
  for (const folder of [many, copy]) rmSync(folder, { recursive: true });
}
