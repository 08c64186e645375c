// Each thread's deepest stack.
#pragma once
#include "core/process/thread.h"

namespace tidemark {

// Call when the stack that the thread has just walked is its deepest so far.
TM_COLD void recordDeepestStack(Thread& thread);
// Under `--trace stack`, call when a function starts outside the addresses that the deepest stack so far has covered.
TM_NOINLINE void noteDescent(const Registers& caller);

}  // namespace tidemark
