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

// The rank that a launcher gave this process, or -1. Inner launchers come first: torchrun runs under mpirun or srun.
inline int rankFromEnvironment(char* const* environment) {
  const char* rank = findVariable(environment, "WORLD_SIZE") != nullptr ? findVariable(environment, "RANK") : nullptr;
  const char* const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
                               "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "FLUX_TASK_RANK"};
  for (const char* name : names) {
    if (rank == nullptr) rank = findVariable(environment, name);
  }
  // A batch script has SLURM_PROCID too, but only srun starts a step.
  if (rank == nullptr && findVariable(environment, "SLURM_STEP_ID") != nullptr) {
    rank = findVariable(environment, "SLURM_PROCID");
  }
  return rank != nullptr && *rank >= '0' && *rank <= '9' ? static_cast<int>(parseNumber(rank)) : -1;
}

}  // namespace tidemark
