// Decides which of the calling thread's page faults are recorded, and which of those interrupt it.
// A signal costs several times what the fault does. So while the same instructions sweep through large blocks, faults
// are only logged, and take the stack of the last one that was signalled.
#pragma once
#include <ucontext.h>

#include "core/base.h"

namespace tidemark::numa {

bool watchFaults();
void stopWatchingFaults();

// Call these only inside `record`. The first records the faults in the log up to `end`, and returns whether there were
// any.
bool recordFaults(uint64_t end, const ucontext_t* context);
void adjustFaultWatch(bool isQuiet);

}  // namespace tidemark::numa
