#pragma once
#include <string.h>

#include "core/text_buffer.h"

namespace tidemark {

// getenv for a given environment, which also works before libc has started.
inline const char* findVariable(char* const* environment, const char* name) {
  const size_t length = strlen(name);
  for (; environment != nullptr && *environment != nullptr; environment++) {
    if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=') return *environment + length + 1;
  }
  return nullptr;
}

// What a launcher told this process.
struct JobPlace {
  int rank = -1;
  int rankCount = 0;  // 0 if it did not say.
};

// Inner launchers come first: torchrun runs under mpirun or srun.
inline JobPlace placeFromEnvironment(char* const* environment) {
  const auto find = [environment](const char* name) { return findVariable(environment, name); };
  const auto number = [](const char* text, int otherwise) {
    return text != nullptr && *text >= '0' && *text <= '9' ? static_cast<int>(parseNumber(text)) : otherwise;
  };
  const char* pmixJob = find("PMIX_NAMESPACE");
  const bool isSlurmsPmix = pmixJob != nullptr && strncmp(pmixJob, "slurm.", strlen("slurm.")) == 0;
  const char* const launchers[][2] = {
      {find("WORLD_SIZE") != nullptr ? find("RANK") : nullptr, find("WORLD_SIZE")},
      {find("OMPI_COMM_WORLD_RANK"), find("OMPI_COMM_WORLD_SIZE")},
      {find("PMIX_RANK"), isSlurmsPmix ? find("SLURM_STEP_NUM_TASKS") : nullptr},
      {find("PMI_RANK"), find("PMI_SIZE")},
      {find("MV2_COMM_WORLD_RANK"), find("MV2_COMM_WORLD_SIZE")},
      {find("PALS_RANKID"), nullptr},
      {find("FLUX_TASK_RANK"), find("FLUX_JOB_SIZE")},
      // A batch script has SLURM_PROCID too, but only srun starts a step.
      {find("SLURM_STEP_ID") != nullptr ? find("SLURM_PROCID") : nullptr, find("SLURM_STEP_NUM_TASKS")},
  };
  for (const auto& [rank, count] : launchers) {
    if (rank != nullptr) return {number(rank, -1), number(count, 0)};
  }
  return {};
}

}  // namespace tidemark
