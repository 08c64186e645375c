// Where a scan starts. Every readable mapping is a root unless it is known to be dead, the allocator's or our own, so
// memory that we know nothing of can hide a leak but never feign one.
#pragma once
#include "scan/marker.h"
#include "scan/stopped_threads.h"

namespace tidemark::scan {

// The roots with the best names come first: variables, thread-local variables, stack frames, and then all other memory.
void markFromRoots(Marker& marker, Array<StoppedThread>& stopped);

// Finds the thread-local variables of the files that were loaded at the start. Not to be called inside malloc.
void listThreadLocalBlocks();

}  // namespace tidemark::scan
