// Which phase of training a process is in. It is followed only once the process has a pool.
#pragma once
#include "pools/state.h"

namespace tidemark::pools {

// These take the state's lock.
void enterStage(const Stage& stage);
void leaveStage(uintptr_t token);

// A forward pass has no stage, and is known by its blocks. This needs the lock.
void notePlaceOfAllocation(uint32_t thread, Ref site, bool inModule);

}  // namespace tidemark::pools
