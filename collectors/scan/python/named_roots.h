// Where Python's names start: the variables of modules and of running functions.
#pragma once
#include "scan/python/walker.h"

namespace tidemark::scan {

// The user's modules come first, then the user's functions, and then those of libraries.
void walkFromNamedRoots(Walker& walker, Paths& paths, GuardedReads& reads, const BlockIndex& heap);

}  // namespace tidemark::scan
