// The scans at a program's exit. What is lost shows only after the destructors have run, but who holds the rest shows
// best before them.
#pragma once
#include "core/stacks/registers.h"

namespace tidemark {

// The frame that has called exit. Those below it have only old pointers in their unused slots.
void noteExitingFrame(const Registers& frame);
// Arranges for `scanBeforeDestructors` after a return from main. Not to be called inside malloc.
void watchReturnFromMain();
void scanBeforeDestructors();
// Returns whether main is still on the stack, as it is when err() or error() call exit inside libc.
bool scanAtExit(const Registers& caller);

}  // namespace tidemark
