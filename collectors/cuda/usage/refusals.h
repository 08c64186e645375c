// Records the calls that fail for lack of memory although they ask for no block, such as one that makes a context.
#pragma once
#include "cuda/calls/functions.h"

namespace tidemark::cuda {

void noteRefusal(const Entry& entry, const Function* function, int device, const CUpti_CallbackData& data);

// The runtime has the same code for it. `function` is null for a call that is only watched.
inline bool ranOutOfMemory(const Function* function, const CUpti_CallbackData& data) {
  return data.callbackSite == CUPTI_API_EXIT && data.functionReturnValue != nullptr &&
         (function == nullptr || function->returnsStatus) &&
         *static_cast<const int*>(data.functionReturnValue) == CUDA_ERROR_OUT_OF_MEMORY;
}

}  // namespace tidemark::cuda
