// Contexts and streams.
#pragma once
#include "cuda/calls/functions.h"

namespace tidemark::cuda {

void onContextCreated(const Entry& entry, CUcontext context);
void onContextDestroyed(const Entry& entry, CUcontext context);
void onStreamCreated(const Entry& entry, CUcontext context, CUstream stream);
void onStreamDestroyed(const Entry& entry, CUcontext context, CUstream stream);

// Made at first use, since callbacks, CUPTI's records and NVTX each know a part. Null if there is no room.
CudaStreamRecord* streamRecord(EventLog& eventLog, uint32_t stream);

}  // namespace tidemark::cuda
