// What the pools' collector offers to the CUDA one.
#pragma once
#include "core/base.h"

namespace tidemark::api {

// An NVTX range that is named after a phase or a step counts as one.
TM_EXPORT void rangeOpened(const char* name, uintptr_t token);
TM_EXPORT void rangeClosed(uintptr_t token);

}  // namespace tidemark::api
