// What a framework's hook reports. These may run under its allocator's lock, with or without the GIL.
#pragma once
#include "core/api.h"

namespace tidemark::pools {

inline constexpr int64_t kUnknownReserve = -1;

struct Event {
  PoolOwner owner;
  int device;
  uint64_t address;
  uint64_t bytes;
  uint64_t requested;  // 0: not known.
  int64_t reserved;    // By the pool, after the event.
};

void onAllocated(const Event& event);
void onFreed(const Event& event);
void onRefused(const Event& event);
// The pool has taken a segment from the driver.
void onReserved(const Event& event);

}  // namespace tidemark::pools
