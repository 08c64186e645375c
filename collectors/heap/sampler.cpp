#include "heap/sampler.h"

#include "core/process/clock.h"
#include "core/process/thread.h"
#include "heap/allocator.h"

namespace tidemark {
namespace {

// Integers only, since floating point would raise the program's exception flags.
uint64_t randomBelow(uint64_t limit) { return static_cast<__uint128_t>(nextRandom(hookLocal.random)) * limit >> 64; }

uint64_t nextDistance() { return 1 + randomBelow(2 * settings.sampleBytes - 1); }

}  // namespace

uint32_t weighSample(size_t bytes) {
  if (!settings.loaded && isTooEarly()) return 0;
  if (!settings.loaded) attachThread();
  if (local.attaching) return 0;
  if (!settings.heap) {
    hookLocal.untilSample = UINT64_MAX;
    store(sampleFilter.active, true);
    return 0;
  }
  const uint64_t mean = settings.sampleBytes;
  if (mean == 0) return 1;
  if (hookLocal.random == 0) {
    store(sampleFilter.mask, SampleFilter::kMarks - 1);
    store(sampleFilter.active, true);
    hookLocal.random = mixHash(mixHash(6, readCounter()), reinterpret_cast<uintptr_t>(&hookLocal)) | 1;
    // As if the points had begun long ago, so that a short-lived thread has its fair chance too.
    hookLocal.untilSample = lesser(nextDistance(), nextDistance());
    if (skipsAllocation(bytes)) return 0;
  }
  if (bytes >= 2 * mean) return 1;
  uint64_t points = 0;
  uint64_t position = hookLocal.untilSample;
  for (; position <= bytes; position += nextDistance()) points++;
  hookLocal.untilSample = position - bytes;
  return points == 0 ? 0 : (points * mean + randomBelow(bytes)) / bytes;
}

void changeMark(const void* block, int change) {
  uint8_t& mark = sampleFilter.mark(block);
  for (uint8_t seen = load(mark); seen != UINT8_MAX && seen + change >= 0; seen = load(mark)) {
    if (compareAndSwap(mark, seen, seen + change)) return;
  }
}

}  // namespace tidemark
