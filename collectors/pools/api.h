// What the pools' collector offers to the CUDA one.
#pragma once
#include "core/capture.h"

namespace tidemark::api {

// An NVTX range that is named after a phase or a step counts as one.
TM_EXPORT void rangeOpened(const char* name, uintptr_t token);
TM_EXPORT void rangeClosed(uintptr_t token);

// Tells where the calling thread's innermost range is kept, as a CudaRangePath or 0. Null: nowhere any more.
TM_EXPORT void followRange(const Ref* innermost);
// That range, or without one that of the thread that waits for the autograd node that this one is running.
TM_EXPORT Ref currentRange();

// Has `watcher` called for each file that is loaded from now on, once it is relocated.
TM_EXPORT void watchLoads(void (*watcher)(const char* path));

}  // namespace tidemark::api
