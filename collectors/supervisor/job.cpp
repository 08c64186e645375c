#include "supervisor/job.h"

#include <string.h>
#include <unistd.h>

#include "core/kernel.h"
#include "core/rank.h"
#include "supervisor/messages.h"
#include "supervisor/names.h"
#include "supervisor/proc_files.h"

namespace tidemark {
namespace {

class Variables {
 public:
  explicit Variables(char* const* environment) : environment_(environment) {}

  // Null if it is missing or empty.
  const char* operator[](const char* name) const {
    const char* value = findVariable(environment_, name);
    return value != nullptr && *value != 0 ? value : nullptr;
  }
  const char* either(const char* name, const char* other) const {
    return (*this)[name] != nullptr ? (*this)[name] : (*this)[other];
  }
  uint64_t number(const char* name) const { return (*this)[name] != nullptr ? parseNumber((*this)[name]) : 0; }

 private:
  char* const* environment_;
};

// Hydra puts no job id in the environment, but all proxies of a job are given mpiexec's address.
bool addHydraAddress(TextBuffer& id) {
  for (pid_t pid = getppid(); pid > 1; pid = readStat(pid).parent) {
    char words[16 << 10];
    const char* end = words + kernel::readText(Path(pid, "cmdline").text(), words, sizeof words);
    const auto after = [&](const char* option) -> const char* {
      for (const char* word = words; word < end; word += strlen(word) + 1) {
        if (strcmp(word, option) == 0 && word + strlen(word) < end) return word + strlen(word) + 1;
      }
      return nullptr;
    };
    const char* host = after("--upstream-host");
    if (const char* address = after("--control-port")) return id.add("hydra-").add(address), true;
    if (const char* port = after("--upstream-port"); port != nullptr && host != nullptr) {
      return id.add("hydra-").add(host).add(":").add(port), true;
    }
  }
  return false;
}

// MPI launchers come first: inside a Slurm allocation, their ranks on different nodes are in different steps.
bool addLauncherId(const Variables& env, TextBuffer& id) {
  const uint64_t slurmTasks = env.number("SLURM_STEP_NUM_TASKS");
  const char* pmix = env.either("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid");
  // A step of one task may be a shell under `srun --pty`, which runs many programs.
  if (pmix != nullptr && !(slurmTasks == 1 && startsWith(pmix, "slurm."))) {
    id.add("mpi-").add(pmix);
    // Open MPI derives its namespace from a pid, which comes round again; the transport key is random.
    if (const char* key = env["OMPI_MCA_orte_precondition_transports"]) id.add("-").add(key, 8);
    return true;
  }
  if (const char* uuid = env["I_MPI_HYDRA_UUID"]) return id.add("hydra-").add(uuid), true;
  if (env.either("PMI_RANK", "PMI_ID") != nullptr && addHydraAddress(id)) return true;
  if (const char* application = env["PALS_APID"]) return id.add("pals-").add(application), true;
  // Flux may itself run as a step of Slurm, whose variables then say nothing of this job.
  if (const char* flux = env["FLUX_JOB_ID"]; flux != nullptr && env["FLUX_TASK_RANK"] != nullptr) {
    if (env.number("FLUX_JOB_SIZE") == 1) return false;
    return id.add("flux-").add(flux), true;
  }
  if (env["SLURM_JOB_ID"] == nullptr || env["SLURM_STEP_ID"] == nullptr || slurmTasks <= 1) return false;
  id.add("slurm-").add(env["SLURM_JOB_ID"]).add(".").add(env["SLURM_STEP_ID"]);
  if (const char* restarts = env["SLURM_RESTART_COUNT"]) id.add("-restart").add(restarts);
  return true;
}

// Each agent makes a folder with a random name for the logs of its workers: .../NAME/attempt_0/1/error.json.
void nameAgent(const Variables& env, Job& job) {
  const char* log = env["TORCHELASTIC_ERROR_FILE"];
  const char* end = log != nullptr ? strstr(log, "/attempt_") : nullptr;
  TextBuffer agent(job.agent);
  if (end == nullptr) {
    agent.addNumber(getppid()).add("-").addNumber(readStat(getppid()).startTime);
    return;
  }
  const auto* slash = static_cast<const char*>(memrchr(log, '/', end - log));
  // The random part is the name's end.
  const char* name = greater(slash != nullptr ? slash + 1 : log, end - lesser<size_t>(end - log, sizeof job.agent - 1));
  agent.add(name, end - name);
}

// torchrun's own run id is "none" unless it is given one, or runs with --standalone.
bool addTorchrunId(const Variables& env, const Job& job, TextBuffer& id) {
  id.add("torchrun-");
  if (env.number("LOCAL_WORLD_SIZE") == env.number("WORLD_SIZE")) return id.add(job.agent), true;
  const char* batchJob = env["SLURM_JOB_ID"] != nullptr ? env["SLURM_JOB_ID"] : env.either("PBS_JOBID", "LSB_JOBID");
  if (strcmp(env["TORCHELASTIC_RUN_ID"], "none") == 0 && batchJob == nullptr) {
    return say("torchrun gave this job's nodes no common id; pass it --rdzv-id, or set TIDEMARK_JOB_ID"), false;
  }
  id.add(env["TORCHELASTIC_RUN_ID"]);
  if (batchJob != nullptr) id.add("-").add(batchJob);
  return true;
}

}  // namespace

bool findJob(char* const* environment, Job& job) {
  const Variables env(environment);
  const bool underTorchrun = env["TORCHELASTIC_RUN_ID"] != nullptr;
  job = {};
  if (underTorchrun) nameAgent(env, job);
  TextBuffer id(job.id);
  job.shared = true;
  if (const char* given = env["TIDEMARK_JOB_ID"]) {
    id.add(given);
  } else if (!addLauncherId(env, id)) {
    job.shared = underTorchrun;
    if (underTorchrun && !addTorchrunId(env, job, id)) return false;
    if (!underTorchrun) id.add(RandomId().text());
  }
  // Both ranks count, so that two processes of one job never seem the same, whichever launcher is the inner one.
  const JobPlace launcher = launcherPlace(environment);
  const JobPlace framework = frameworkPlace(environment);
  if (launcher.rank >= 0 || (framework.rank >= 0 && (underTorchrun || env["TIDEMARK_JOB_ID"] != nullptr))) {
    TextBuffer member(job.member);
    member.addNumber(launcher.rank + 1).add("-").addNumber(framework.rank + 1);
    // Workers that each have an `srun` of their own are all rank 0.
    if (env.number("SLURM_STEP_NUM_TASKS") == 1) member.add("-").addNumber(env.number("SLURM_STEP_ID"));
  }
  job.size = underTorchrun ? 0 : launcher.rankCount;
  return true;
}

}  // namespace tidemark
