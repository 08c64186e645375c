#include "scan/parked_threads.h"

#include <linux/futex.h>

#include "core/process/thread.h"

namespace tidemark::scan {
namespace {

constexpr int kSignal = 33;  // SIGSETXID

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uintptr_t flags;
  uintptr_t restorer;
  uint64_t mask;
};

KernelAction glibcsAction;
uint32_t isParking;
// One thread at a time is asked to describe itself here.
StoppedThread* asked;

void park(int signal, siginfo_t* info, void* opaque) {
  if (info->si_pid == process.pid) return glibcsAction.handler(signal, info, opaque);
  StoppedThread* thread = load(asked);
  if (thread == nullptr || thread->tid != kernel::call(SYS_gettid) || isInCollector()) return;
  const auto& context = *static_cast<const ucontext_t*>(opaque);
  thread->describeSelf(callerIn(context));
  store(asked, nullptr);
  while (load(isParking) != 0) kernel::call(SYS_futex, &isParking, FUTEX_WAIT_PRIVATE, 1, nullptr);
  // What is left of exit may need a lock that a running thread holds. One whose call was cut short must not see that.
  constexpr timespec kLongest{30, 0};
  if (hasLeftSystemCall(context) || load(process.scans.endingSignal) != 0)
    kernel::call(SYS_futex, &isParking, FUTEX_WAIT_PRIVATE, 0, &kLongest);
}

}  // namespace

bool allowParking() {
  kernel::call(SYS_rt_sigaction, kSignal, nullptr, &glibcsAction, sizeof(uint64_t));
  if (reinterpret_cast<uintptr_t>(glibcsAction.handler) <= 1) return false;
  const KernelAction ours{park, glibcsAction.flags | SA_ONSTACK, glibcsAction.restorer, ~uint64_t{0}};
  store(isParking, 1);
  return kernel::call(SYS_rt_sigaction, kSignal, &ours, nullptr, sizeof(uint64_t)) == 0;
}

void endParking() {
  kernel::call(SYS_rt_sigaction, kSignal, &glibcsAction, nullptr, sizeof(uint64_t));
  store(asked, nullptr);
  store(isParking, 0);
  kernel::call(SYS_futex, &isParking, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void parkThreads(pid_t caller, Array<StoppedThread>& stopped) {
  static StoppedThread thread;  // A late handler may still write to it after the scan.
  const WaitLimit limit;
  const auto parkOne = [&](pid_t tid) {
    thread = {};
    thread.tid = tid;
    thread.state = StoppedThread::State::Gone;
    store(asked, &thread);
    for (unsigned attempt = 0; load(asked) != nullptr && !hasEnded(tid); attempt++) {
      kernel::call(SYS_tgkill, process.pid, tid, kSignal);
      limit.wait(attempt);
    }
    stopped.add(thread);
  };
  while (forEachNewThread(caller, stopped, parkOne)) {
  }
  if (isAnyLockHeld()) giveUp(ScanOutcome::ThreadsRunning);
}

}  // namespace tidemark::scan
