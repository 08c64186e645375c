// Shares the signal that delivers samples with the program. The program can still set and read its handler, mask and
// signal stack, and it receives every such signal that the collector did not cause.
#pragma once
#include <signal.h>

#include "numa/state.h"

namespace tidemark::numa {

// Few programs use it, and it is ignored by default: one that strays into another image does no harm.
inline constexpr int kSignal = SIGURG;
// What a timer of ours sends with it.
inline constexpr int kTimerValue = 0x74696465;

// `handler` runs on the thread's signal stack, with all signals blocked.
void takeSignal(void (*handler)(ucontext_t&));
// Lets the signal reach the calling thread, on this stack.
void admitSignal(AddressRange stack);
// Returns false if the stack is in use.
bool dropSignalStack();

}  // namespace tidemark::numa
