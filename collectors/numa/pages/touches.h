// First touches. All of this is for work that may record.
#pragma once
#include <ucontext.h>

#include "numa/state.h"

namespace tidemark::numa {

// The thread was interrupted at `context` after this fault, and has not yet repeated the instruction.
void recordFault(const PerfSample& fault, const ucontext_t& context);
// Without perf events: the thread has had this many faults since the last tick of its timer.
void estimateTouches(const ucontext_t& context, uint64_t faults);
// Without perf events, in exact mode: counted code is about to write to `address`.
void noteWrite(api::Stack stack, uintptr_t address, const api::Holder& holder);

}  // namespace tidemark::numa
