// A lock for short, rare sections inside malloc. Zeroed memory is an unlocked lock.
#pragma once
#include "core/kernel.h"

namespace tidemark {

// Sleeps once spinning has failed, so that a holder of lower priority can run.
inline void backOff(unsigned attempt) {
  if (attempt < 200) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  } else if (attempt < 300) {
    kernel::call(SYS_sched_yield);
  } else {
    const timespec pause{0, 100'000};
    kernel::call(SYS_nanosleep, &pause, nullptr);
  }
}

class SpinLock {
 public:
  void lock() {
    for (unsigned attempt = 0; load(held_) != 0 || exchange(held_, 1) != 0; attempt++) backOff(attempt);
  }
  void unlock() { store(held_, 0); }

 private:
  uint32_t held_;
};

// Holds a lock with signals blocked, so that a handler can neither wait for it nor jump away with it.
class Locked {
 public:
  explicit Locked(SpinLock& lock) : lock_(lock) {
    const uint64_t all = ~uint64_t{0};
    kernel::call(SYS_rt_sigprocmask, kSetMask, &all, &mask_, sizeof mask_);
    lock_.lock();
  }
  ~Locked() {
    lock_.unlock();
    kernel::call(SYS_rt_sigprocmask, kSetMask, &mask_, nullptr, sizeof mask_);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  static constexpr int kSetMask = 2;  // SIG_SETMASK
  SpinLock& lock_;
  uint64_t mask_ = 0;
};

}  // namespace tidemark
