import { readFileSync } from "node:fs";
import { UserError } from "../errors.ts";

export interface Job {
  id: string;
  /** A parallel launcher started us, and gave its other ranks the same id. */
  shared: boolean;
}

type Variables = Record<string, string | undefined>;

/** Hydra puts no job id in the environment, but all proxies of a job are given mpiexec's address. */
function hydraControlPort(): string | undefined {
  try {
    for (let pid = process.ppid; pid > 1; ) {
      const words = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
      const after = (option: string): string | undefined => words[words.indexOf(option) + 1];
      if (words.includes("--control-port")) return after("--control-port");
      if (words.includes("--upstream-port")) return `${after("--upstream-host")}:${after("--upstream-port")}`;
      pid = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    }
  } catch {
    // An ancestor that cannot be read is not our proxy.
  }
  return undefined;
}

/** MPI launchers come first: inside a Slurm allocation, their ranks on different nodes are in different steps. */
function launcherId(env: Variables): string | undefined {
  const namespace = env.PMIX_NAMESPACE ?? env.OMPI_MCA_ess_base_jobid;
  // Open MPI derives its namespace from a pid, which comes round again; the transport key is random.
  const key = env.OMPI_MCA_orte_precondition_transports?.slice(0, 8);
  const isLoneSlurmTask = env.SLURM_STEP_NUM_TASKS === "1"; // Such as a shell under `srun --pty`, which runs many programs.
  if (namespace && !(isLoneSlurmTask && namespace.startsWith("slurm.")))
    return `mpi-${namespace}${key ? `-${key}` : ""}`;
  const hydra = env.I_MPI_HYDRA_UUID ?? (env.PMI_RANK || env.PMI_ID ? hydraControlPort() : undefined);
  if (hydra) return `hydra-${hydra}`;
  if (env.PALS_APID) return `pals-${env.PALS_APID}`;
  if (env.SLURM_JOB_ID && env.SLURM_STEP_ID && Number(env.SLURM_STEP_NUM_TASKS) > 1) {
    const restart = env.SLURM_RESTART_COUNT ? `-restart${env.SLURM_RESTART_COUNT}` : "";
    return `slurm-${env.SLURM_JOB_ID}.${env.SLURM_STEP_ID}${restart}`;
  }
  return undefined;
}

/** torchrun's own run id is "none" unless it is given one, or runs with --standalone. Restarted workers are the same job. */
function torchrunId(env: Variables): string | undefined {
  const runId = env.TORCHELASTIC_RUN_ID;
  if (runId === undefined) return undefined;
  // Each agent makes a folder with a random name for the logs of its workers.
  const agent = /([^/]+)\/attempt_\d+\//.exec(env.TORCHELASTIC_ERROR_FILE ?? "")?.[1];
  if (env.LOCAL_WORLD_SIZE === env.WORLD_SIZE) return `torchrun-${agent ?? `${runId}-${process.ppid}`}`;
  const batchJob = env.SLURM_JOB_ID ?? env.PBS_JOBID ?? env.LSB_JOBID;
  if (runId === "none" && batchJob === undefined) {
    throw new UserError("torchrun gave this job's nodes no common id; pass it --rdzv-id, or set TIDEMARK_JOB_ID");
  }
  return ["torchrun", runId, batchJob].filter(Boolean).join("-");
}

export function currentJob(env: Variables): Job {
  const id = env.TIDEMARK_JOB_ID || launcherId(env) || torchrunId(env);
  if (id) return { id, shared: true };
  return { id: `${Date.now().toString(36)}-${process.pid}-${Math.random().toString(36).slice(2)}`, shared: false };
}
