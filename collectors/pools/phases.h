// Which phase of training a process is in. It is followed only once the process has a pool.
#pragma once
#include "pools/state.h"

namespace tidemark::pools {

// These take the state's lock.
void enterStage(const Stage& stage);
void leaveStage(uintptr_t token);

// Nothing announces a forward pass, so it is recognised by where blocks are allocated. The caller holds the state's
// lock.
void notePlaceOfAllocation(uint32_t thread, Ref site, bool inModule);

}  // namespace tidemark::pools
