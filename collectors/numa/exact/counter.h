// Counts the accesses that code compiled with -fsanitize=thread reports. Each thread caches the counter for each pair
// of an instruction and a page, so nearly every access takes only a few loads and an increment.
#pragma once
#include "numa/state.h"

namespace tidemark::numa {

struct CachedAccess {
  uint64_t key;  // The instruction and the thread's cacheEpoch.
  uintptr_t start;
  uint64_t* count;
  uint16_t bytes;  // What the page and the block have in common.
  uint16_t freeSlot;
  uint32_t frees;  // That slot's value while the block lived.
};

struct AccessCache {
  static constexpr size_t kEntries = 2048;
  CachedAccess entries[kEntries];

  TM_INLINE CachedAccess& at(uintptr_t pc, uintptr_t address) {
    return entries[(pc + address / kPageBytes * 37) % kEntries];
  }
};

// How many blocks were freed, by a hash of their address.
inline uint32_t freeCounts[1 << 16];

void startCounting();
TM_COLD void countSlowly(uintptr_t pc, uintptr_t address, uint64_t accesses, bool writes);

// `pc` is the return address of the call that reports them.
TM_INLINE void countAccess(uintptr_t pc, uintptr_t address, bool writes, uint64_t accesses = 1) {
  if (AccessCache* cache = self.cache; TM_LIKELY(cache != nullptr)) {
    const CachedAccess& entry = cache->at(pc, address);
    if (TM_LIKELY(entry.key == pc + self.cacheEpoch && address - entry.start < entry.bytes &&
                  __atomic_load_n(&freeCounts[entry.freeSlot], __ATOMIC_RELAXED) == entry.frees)) {
      *entry.count += accesses;
      return;
    }
  }
  countSlowly(pc, address, accesses, writes);
}

// One access for every 8 bytes.
void countRange(uintptr_t pc, uintptr_t address, size_t bytes, bool writes);

}  // namespace tidemark::numa
