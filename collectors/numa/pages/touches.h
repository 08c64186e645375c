// First touches. All of this is for work that may record.
#pragma once
#include <ucontext.h>

#include "numa/state.h"

namespace tidemark::numa {

// `context` is where the thread is now, if it was interrupted. Returns whether the fault goes on with a known sweep.
bool recordFault(const PerfSample& fault, const ucontext_t* context, bool isLast);
// Without perf events: the thread has had this many faults since the last tick of its timer.
void estimateTouches(const ucontext_t& context, uint64_t faults);
// Without perf events, in exact mode: counted code is about to write to `address`.
void noteWrite(api::Stack stack, uintptr_t address, const api::Holder& holder);

}  // namespace tidemark::numa
