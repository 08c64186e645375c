// Copies of the seccomp filters that the program has installed. A filter may kill the process for a forbidden call, so
// each of the collectors' system calls is first run through these copies, and is skipped unless they allow it.
#pragma once
#include <linux/filter.h>

#include "core/kernel.h"

namespace tidemark {

// Call before the kernel is asked to install `filter`, since it may apply to other threads at once.
// Returns a handle for `withdrawFilter`, or -1 if the kernel will refuse it as unreadable.
int expectFilter(const sock_fprog* filter);
// Call if the kernel refused the filter.
void withdrawFilter(int handle);
// After strict seccomp or PR_SET_TSC, even reading the clock is fatal.
void forbidEverything();
void expectLandlock();
// A vfork child shares this memory with its parent, to which its filter does not apply. So the filter is not copied,
// and the child assumes that it forbids everything.
void noteFilterOfVforkChild();

// Whether the filters allow the system calls that recording an allocation needs.
bool sandboxAllowsRecording();
// Whether the collector could start in a new image, which inherits the filters but not our copy of them.
bool sandboxAllowsNewImage(const char* captures, const char* collector);

}  // namespace tidemark
