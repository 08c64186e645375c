// When a thread blocks our signal, we leave it unblocked and only report it as blocked. If it were really blocked, the
// thread would give no samples, and a pending sample would show in sigwait or interrupt a ppoll.
#pragma once
#include "numa/sampling/shared_signal.h"

namespace tidemark::numa {

inline constexpr uint64_t kSignalBit = uint64_t{1} << (kSignal - 1);

inline uint64_t bitsOf(const sigset_t& set) { return set.__val[0]; }

// Returns the mask as it was.
inline uint64_t changeRealMask(int how, uint64_t bits) {
  uint64_t old = 0;
  kernel::call(SYS_rt_sigprocmask, how, &bits, &old, sizeof old);
  return old;
}

// For a thread that may have begun with the signal blocked.
void unblockInSecret();
// A signal of the program's has reached a thread that blocks it. It is made pending again, and the thread goes without
// samples until it unblocks the signal.
void holdPending(const siginfo_t& info, ucontext_t& context);

}  // namespace tidemark::numa
