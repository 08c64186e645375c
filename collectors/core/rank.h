// The rank that a launcher gave this process.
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

struct JobPlace {
  int rank = -1;
  int rankCount = 0;               // 0 if the launcher did not say.
  const char* variable = nullptr;  // The rank's, as NAME=VALUE.
};

// By MPI or the scheduler.
JobPlace launcherPlace(char* const* environment);
// By RANK and WORLD_SIZE, as torchrun and its kin set them.
JobPlace frameworkPlace(char* const* environment);
// By whichever of the two was the last to start this process or an ancestor.
JobPlace placeFromEnvironment(char* const* environment);

}  // namespace tidemark
