#pragma once
#include "cuda/events/event_log.h"

namespace tidemark::cuda {

// Whether cuMemMap put something at this address.
bool isMapped(EventLog& eventLog, uint64_t address);

}  // namespace tidemark::cuda
