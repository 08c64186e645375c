// The GPUs that the program uses. The driver cannot be asked about one while it is making its context, so that waits.
#pragma once
#include "cuda/events/thread.h"

namespace tidemark::cuda {

void noteDevice(int device);
// Writes a record for each device that was noted and has none.
void describeDevices(const Entry& entry);

}  // namespace tidemark::cuda
