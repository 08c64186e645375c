#include "scan/python/guarded_reads.h"

#include "scan/scan.h"

namespace tidemark::scan {

// The timer and the handler are the scanning task's alone.
GuardedReads::GuardedReads(uint64_t deadlineNs) : deadlineNs_(deadlineNs) {
  active_ = this;
  struct sigaction action {};
  action.sa_handler = onTick;
  action.sa_flags = SA_NODEFER | SA_RESTART;
  nextSigaction()(SIGALRM, &action, nullptr);
  constexpr uint64_t kAlarm = uint64_t{1} << (SIGALRM - 1);
  kernel::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kAlarm, nullptr, sizeof kAlarm);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGALRM;
  constexpr timespec kTick{0, 100'000'000};
  constexpr itimerspec kTicks{kTick, kTick};
  if (kernel::call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_) != 0) giveUp(ScanOutcome::NoMemory);
  kernel::call(SYS_timer_settime, timer_, 0, &kTicks, nullptr);
}

GuardedReads::~GuardedReads() { kernel::call(SYS_timer_delete, timer_); }

void GuardedReads::onTick(int /*signal*/) {
  GuardedReads& reads = *active_;
  if (exchange(reads.stepsAtTick_, reads.steps_) != reads.steps_ || reads.traversed_ == nullptr) return;
  reads.hungTypes_[reads.hungCount_++] = reads.traversed_;
  if (reads.hungCount_ == sizeof reads.hungTypes_ / sizeof(Object)) reads.isOutOfTime_ = true;
  siglongjmp(*faultReturn, 1);
}

bool GuardedReads::callTraverse(Object object, int (*callback)(Object, void*), void* argument) {
  const Object type = typeOf(object);
  // A static type has no links before it, although its own type says so.
  const bool isStaticType = (flagsOf(type) & kExtendsType) != 0 && (flagsOf(object) & kIsHeapType) == 0;
  // An object that is not tracked may be half made.
  if ((flagsOf(type) & kHasGc) == 0 || isStaticType || !isTracked(object)) return true;
  for (size_t i = 0; i < hungCount_; i++) {
    if (hungTypes_[i] == type) return false;
  }
  if (!step()) return false;
  store(traversed_, type);
  field<int (*)(Object, decltype(callback), void*)>(type, kTypeTraverse)(object, callback, argument);
  store(traversed_, nullptr);
  return !isOutOfTime_;
}

}  // namespace tidemark::scan
