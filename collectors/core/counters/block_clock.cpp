#include "core/counters/block_clock.h"

#include "core/proc_text.h"

namespace tidemark {
namespace {

// A thread is timed exactly for its first calls, and after each round in which they came more than about 12 µs apart.
constexpr uint32_t kFirstCalls = 100'000;
constexpr uint32_t kCallsPerRound = 1024;
constexpr uint64_t kBusyTicksPerCall = 2048;

// The nanoseconds of CLOCK_MONOTONIC_COARSE, in the page that the kernel shares with every process. Asking for them
// through the vDSO would cost a third of a real reading. Their place differs between kernels, so they are found by
// their value. Null if they are not there, as in an emulator or a time namespace.
const volatile uint64_t* findCoarseClock() {
  constexpr size_t kWords = 4096 / sizeof(uint64_t);
  static char line[256];
  const KeepErrno keep;
  const Held held(process.tables);
  const volatile uint64_t* page = nullptr;
  if (!held) return nullptr;
  findLineIn("/proc/self/maps", line, [&](const char* text) {
    if (strstr(text, " [vvar]") != nullptr) page = reinterpret_cast<uint64_t*>(takeHex(text));
    return page != nullptr;
  });
  for (int attempt = 0; attempt < 3 && kernel::isReadable(reinterpret_cast<uintptr_t>(page)); attempt++) {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    for (size_t i = 1; i < kWords; i++) {
      if (page[i - 1] == static_cast<uint64_t>(time.tv_sec) && page[i] == static_cast<uint64_t>(time.tv_nsec))
        return page + i;
    }
  }
  return nullptr;
}

}  // namespace

BlockTime BlockClock::readAgain() {
  time_ = now();
  if (samples_) coarseTime_ = *coarseClock_;
  if (untilSample_ > 0) return {time_, Timing::Rough};
  const Timing timing = samples_ ? Timing::Sample : Timing::Exact;
  if (calls_ >= (random_ == 0 ? kFirstCalls : kCallsPerRound)) {
    // The NUMA collector tells the blocks at one address apart by their times.
    if (random_ == 0 && !settings.fullDetail && !settings.numa) coarseClock_ = findCoarseClock();
    samples_ = coarseClock_ != nullptr && time_ - roundStart_ < calls_ * kBusyTicksPerCall;
    if (samples_ && process.record->samplesLifetimes == 0) process.record->samplesLifetimes = 1;
    if (random_ == 0) random_ = mixHash(time_, 1) | 1;
    roundStart_ = time_;
    calls_ = 0;
  }
  untilSample_ = samples_ ? 1 + static_cast<int32_t>((nextRandom(random_) >> 32) * (2 * kMeanStride - 1) >> 32) : 1;
  calls_ += untilSample_;
  return {time_, timing};
}

}  // namespace tidemark
