// The seccomp filters that the program has installed. Each of the collectors' system calls is first run through them
// here, and is left out unless they allow it, since the kernel's answer may be to kill the program.
#pragma once
#include <linux/filter.h>

#include "core/kernel.h"

namespace tidemark {

// Call before the kernel is asked to install `filter`, since it may apply to other threads at once.
// Returns a handle for `withdrawFilter`, or -1 if the kernel will refuse it as unreadable.
int expectFilter(const sock_fprog* filter);
// The kernel has refused it.
void withdrawFilter(int handle);
// After strict seccomp or PR_SET_TSC, even reading the clock is fatal.
void forbidEverything();
void expectLandlock();
// It shares this memory with its parent, for which the filter does not hold. So no copy is kept, and the worst is
// assumed.
void noteFilterOfVforkChild();

// Whether the calls are allowed without which no allocation can be recorded safely.
bool sandboxAllowsRecording();
// Whether the collector could start in a new image, which inherits the filters but not our copy of them.
bool sandboxAllowsNewImage(const char* captures, const char* collector);

}  // namespace tidemark
