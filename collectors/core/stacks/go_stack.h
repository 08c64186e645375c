// Go's code has no .eh_frame, but it keeps frame pointers. It calls C on the thread's own stack, so the way from a C
// function to its Go caller leads over to the stack of a goroutine.
#pragma once
#include "core/stacks/unwind_rule.h"

namespace tidemark {

bool hasGoCode(const LoadedFile& file);
// Gives the warning `managed-heap` if the file has Go's runtime.
void warnOfGo(const LoadedFile& file);

// The rule of a return address that no .eh_frame describes, in a file with Go code.
UnwindRule findGoRule(const LoadedFile& file, uintptr_t pc);

}  // namespace tidemark
