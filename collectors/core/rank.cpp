#include "core/rank.h"

#include "core/kernel.h"

namespace tidemark {
namespace {

JobPlace placeOf(char* const* environment, const char* rankName, const char* countName) {
  const auto number = [](const char* text, int otherwise) {
    return text != nullptr && *text >= '0' && *text <= '9' ? static_cast<int>(parseNumber(text)) : otherwise;
  };
  const char* rank = findVariable(environment, rankName);
  if (rank == nullptr) return {};
  const char* count = countName != nullptr ? findVariable(environment, countName) : nullptr;
  return {number(rank, -1), number(count, 0), rank - strlen(rankName) - 1};
}

// Whether a process was started with `variable`, a NAME=VALUE. It is false if that cannot be read.
bool startedWith(pid_t pid, const char* variable) {
  char chunk[256];  // The calling thread may have little stack.
  const int file = kernel::open(TextBuffer(chunk).add("/proc/").addNumber(pid).add("/environ").text(), O_RDONLY);
  if (file < 0) return false;
  bool found = false;
  const char* expected = variable;  // Null while an entry that differs is passed over.
  for (long got; !found && (got = kernel::call(SYS_read, file, chunk, sizeof chunk)) > 0;) {
    for (long i = 0; i < got && !found; i++) {
      found = expected != nullptr && *expected == 0 && chunk[i] == 0;
      expected = chunk[i] == 0 ? variable : expected != nullptr && *expected == chunk[i] ? expected + 1 : nullptr;
    }
  }
  kernel::close(file);
  return found;
}

// "PID (NAME) STATE PARENT ...", where the name may hold spaces and brackets.
pid_t parentOf(pid_t pid) {
  char path[32];
  char text[128];
  kernel::readText(TextBuffer(path).add("/proc/").addNumber(pid).add("/stat").text(), text, sizeof text);
  const char* nameEnd = strrchr(text, ')');
  return nameEnd != nullptr && strlen(nameEnd) > 4 ? static_cast<pid_t>(parseNumber(nameEnd + 4)) : 0;
}

}  // namespace

// Inner launchers come first: mpirun runs under Flux or Slurm.
JobPlace launcherPlace(char* const* environment) {
  const char* pmixJob = findVariable(environment, "PMIX_NAMESPACE");
  const bool isSlurmsPmix = pmixJob != nullptr && startsWith(pmixJob, "slurm.");
  const char* const launchers[][2] = {
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMIX_RANK", isSlurmsPmix ? "SLURM_STEP_NUM_TASKS" : nullptr},
      {"PMI_RANK", "PMI_SIZE"},
      {"PMI_ID", nullptr},  // Hydra gives it instead, under -pmi-port.
      {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
      {"PALS_RANKID", nullptr},
      {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
  };
  for (const auto& [rank, count] : launchers) {
    if (const JobPlace place = placeOf(environment, rank, count); place.variable != nullptr) return place;
  }
  // A batch script has SLURM_PROCID too, but only srun starts a step.
  if (findVariable(environment, "SLURM_STEP_ID") == nullptr) return {};
  return placeOf(environment, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

JobPlace frameworkPlace(char* const* environment) {
  return findVariable(environment, "WORLD_SIZE") != nullptr ? placeOf(environment, "RANK", "WORLD_SIZE") : JobPlace{};
}

// torchrun runs under mpirun, and mpirun in containers that set RANK. The outer one's variable reaches further up.
JobPlace placeFromEnvironment(char* const* environment) {
  const JobPlace launcher = launcherPlace(environment);
  const JobPlace framework = frameworkPlace(environment);
  if (launcher.variable == nullptr) return framework;
  if (framework.variable == nullptr) return launcher;
  for (auto pid = static_cast<pid_t>(kernel::call(SYS_getppid)); pid > 0; pid = parentOf(pid)) {
    const bool hasLaunchers = startedWith(pid, launcher.variable);
    if (hasLaunchers != startedWith(pid, framework.variable)) return hasLaunchers ? framework : launcher;
    if (!hasLaunchers) break;
  }
  // Both came at once, as when a launcher carries its own environment to another node.
  return findVariable(environment, "TORCHELASTIC_RUN_ID") != nullptr ? framework : launcher;
}

}  // namespace tidemark
