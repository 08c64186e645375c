#pragma once
#include "cuda/journal/journal.h"

namespace tidemark::cuda {

// Whether cuMemMap put something at this address.
bool isMapped(Journal& journal, uint64_t address);

}  // namespace tidemark::cuda
