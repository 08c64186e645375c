// The time of one thread's small heap blocks. Reading the clock at each allocation and free would take a quarter of the
// collector's time. So while a thread makes them in quick succession, it reads the clock for one in kMeanStride, at
// random, and the others take the latest reading. It also reads it whenever the kernel's coarse clock has moved, which
// is cheap to tell, so that no time is more than one of the kernel's ticks too early.
//
// A short lifetime is then known only for a block that was timed at both ends, which stands for the others.
#pragma once
#include "core/process/clock.h"

namespace tidemark {

enum class Timing : uint8_t { Exact, Sample, Rough };

struct BlockTime {
  uint64_t time;
  Timing timing;
};

// Must start zeroed.
class BlockClock {
 public:
  static constexpr uint32_t kMeanStride = 64;
  // About 20 ms. Rough times are good enough for a longer lifetime.
  static constexpr uint64_t kLongLife = 1 << 22;

  TM_INLINE BlockTime read() {
    if (TM_LIKELY(--untilSample_ > 0) && TM_LIKELY(*coarseClock_ == coarseTime_)) return {time_, Timing::Rough};
    return readAgain();
  }
  TM_INLINE uint64_t latest() const { return time_; }
  TM_INLINE bool samples() const { return samples_; }
  // No later `read` gives an earlier time.
  TM_INLINE BlockTime readExactly() { return {time_ = now(), Timing::Exact}; }

 private:
  BlockTime readAgain();

  int32_t untilSample_;
  uint32_t calls_;  // Since `roundStart_`.
  uint64_t time_;
  uint64_t coarseTime_;
  const volatile uint64_t* coarseClock_;
  bool samples_;
  uint64_t roundStart_;
  uint64_t random_;
};

// How many blocks a lifetime counts for.
TM_INLINE uint32_t weightOfLifetime(uint64_t lifetime, Timing timing) {
  if (timing == Timing::Exact || lifetime >= BlockClock::kLongLife) return 1;
  return timing == Timing::Sample ? BlockClock::kMeanStride : 0;
}

}  // namespace tidemark
