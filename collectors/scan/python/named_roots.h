// Where Python's names start: the variables of modules and of running functions.
#pragma once
#include "scan/python/walker.h"

namespace tidemark::scan {

// The libraries' modules and classes have nearly all of a usual program's objects.
enum class Reach : uint8_t { All, WithoutLibraries };

// The user's modules come first, then the user's functions, and then those of libraries.
void walkFromNamedRoots(Walker& walker, Paths& paths, GuardedReads& reads, const BlockIndex& heap, Reach reach);

}  // namespace tidemark::scan
