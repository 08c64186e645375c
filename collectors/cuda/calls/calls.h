#pragma once
#include "cuda/calls/functions.h"

namespace tidemark::cuda {

// CUPTI's callback at both ends of a call. Calls go straight into the capture, so a kill loses none that returned.
void onApiCall(const Entry& entry, const Function& function, const CUpti_CallbackData& data);

}  // namespace tidemark::cuda
