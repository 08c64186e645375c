// Decides, in a few instructions, which calls the collector need not see.
//
// With --sample, points are laid over the bytes that a thread allocates, a random distance apart. A block that holds
// k points stands for k * distance bytes, which is unbiased. Blocks of twice the distance or more are always counted.
#pragma once
#include "core/process/process.h"

namespace tidemark {

struct HookLocal {
  uint64_t untilSample;  // Stays 0 without sampling.
  uint64_t random;
  uint32_t untimedCalls;
  bool inAllocator;
  bool expectsFailure;
  // After a failed request, the C++ runtime's `new` tries again, and those calls must not count as further failures.
  // They come from frames below `retryAt`. An exception leaves this set, so the caller must also lie in `retryCode`.
  uintptr_t retryAt;
  AddressRange retryCode;
  uint64_t retryBytes;
};

inline thread_local HookLocal hookLocal;

// A counting filter that tells, at a free, whether the block may have been sampled. A forked child keeps its parent's
// marks, which only send a few frees down the slow path.
struct SampleFilter {
  static constexpr size_t kMarks = 1 << 15;
  bool active;
  uint32_t mask;          // 0 if the heap is not traced, so that frees touch one cache line.
  uint8_t marks[kMarks];  // How many sampled blocks have each hash. A full counter stays full.

  TM_INLINE uint8_t& mark(const void* block) {
    const auto address = reinterpret_cast<uintptr_t>(block);
    return marks[(address >> 4 ^ address >> 19) & mask];
  }
};

inline SampleFilter sampleFilter;

TM_INLINE bool skipsAllocation(size_t bytes) {
  if (bytes >= hookLocal.untilSample) return false;
  hookLocal.untilSample -= bytes;
  return true;
}

TM_INLINE bool skipsFree(const void* block) { return sampleFilter.active && load(sampleFilter.mark(block)) == 0; }

// For an allocation that was not skipped: how many blocks it stands for, which may be none.
uint32_t weighSample(size_t bytes);
TM_INLINE uint32_t weightOf(size_t bytes) {
  return TM_LIKELY(settings.heap && settings.sampleBytes == 0) ? 1 : weighSample(bytes);
}

void changeMark(const void* block, int change);
TM_INLINE void markSampled(const void* block, int change) {
  if (TM_UNLIKELY(settings.sampleBytes != 0)) changeMark(block, change);
}

}  // namespace tidemark
