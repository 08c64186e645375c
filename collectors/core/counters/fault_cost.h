// What a page fault costs here and now. That differs several times over between machines, so it is timed.
#pragma once
#include <sys/resource.h>

#include "core/process/process.h"

namespace tidemark {

inline constexpr uint64_t kHugePageBytes = 2 << 20;

struct Usage {
  uint64_t faults;
  uint64_t userNs;
  uint64_t systemNs;
};

// `who` is RUSAGE_SELF or RUSAGE_THREAD. Both of these give zeros where a sandbox forbids them.
Usage readUsage(int who);
uint64_t threadCpuNs();

// Call after each sampled block that was faulted in. Now and then it times the faults of a few pages of its own.
void measureFaultCost(bool hadHugePages);

}  // namespace tidemark
