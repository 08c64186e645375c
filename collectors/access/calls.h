// The driver's functions that the collector follows. The runtime does everything through them.
#pragma once
#include "access/state.h"

namespace tidemark::access {

void onDriverCall(Sanitizer_CallbackId id, const Sanitizer_CallbackData& data);

}  // namespace tidemark::access
