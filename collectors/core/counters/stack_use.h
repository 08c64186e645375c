// Each thread's deepest stack.
#pragma once
#include "core/process/thread.h"

namespace tidemark {

// The stack that the thread has just walked is deeper than any before it.
TM_COLD void recordDeepestStack(Thread& thread);
// Under `--trace stack`, a function has started outside the extent of the deepest stack so far.
TM_NOINLINE void noteDescent(const Registers& caller);

}  // namespace tidemark
