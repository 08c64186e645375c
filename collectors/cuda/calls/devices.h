// The GPUs that the program uses. The driver cannot be asked about a GPU while it is making a context on it, so a GPU
// is first noted and described later.
#pragma once
#include "cuda/events/thread.h"

namespace tidemark::cuda {

void noteDevice(int device);
// Writes a record for each device that was noted and has none.
void describeDevices(const Entry& entry);

}  // namespace tidemark::cuda
