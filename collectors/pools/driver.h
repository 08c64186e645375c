#pragma once
#include <stdint.h>

namespace tidemark::pools {

struct DeviceMemory {
  uint64_t freeBytes;
  uint64_t totalBytes;
};

// Zeros unless the device is the calling thread's current one. Call it outside a RecursionGuard.
DeviceMemory askDriver(int device);

}  // namespace tidemark::pools
