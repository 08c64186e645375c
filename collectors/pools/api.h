// What the pools' collector offers to the CUDA one.
#pragma once
#include "core/capture.h"

namespace tidemark::api {

// An NVTX range that has the name of a training phase or step is recorded as that phase or step.
TM_EXPORT void rangeOpened(const char* name, uintptr_t token);
TM_EXPORT void rangeClosed(uintptr_t token);

// Gives the address at which the calling thread keeps its innermost range, as a CudaRangePath or 0. Pass null when that
// address is no longer valid.
TM_EXPORT void followRange(const Ref* innermost);
// Returns that range. A thread that has none and is running an autograd node gets the range of the thread that called
// backward().
TM_EXPORT Ref currentRange();

// Has `watcher` called for each file that is loaded from now on, once it is relocated.
TM_EXPORT void watchLoads(void (*watcher)(const char* path));

}  // namespace tidemark::api
