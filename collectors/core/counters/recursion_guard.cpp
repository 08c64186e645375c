#include "core/counters/recursion_guard.h"

#include <signal.h>

#include "core/counters/recorder.h"
#include "core/process/startup.h"

namespace tidemark {
namespace {

bool isAttached() { return local.thread != nullptr && local.thread->attached; }
bool isInterrupted() { return isRecording() && isAttached() && isInCollector() && !local.isScanning; }

// A handler's frames lie well below those it interrupts. Anything higher means that a handler left by longjmp.
bool wasAbandoned(uintptr_t here) {
  constexpr uintptr_t kSmallestSignalFrame = 1024;
  if (here + kSmallestSignalFrame <= local.thread->busyAt) return false;
  stack_t alternate{};
  return kernel::call(SYS_sigaltstack, nullptr, &alternate) == 0 && (alternate.ss_flags & SS_ONSTACK) == 0;
}

}  // namespace

Thread* RecursionGuard::enterSlowly(uintptr_t here, Start start) {
  if (!isRecording() && start == kIfRecording) return nullptr;
  if (!isRecording() || !isAttached()) return attachThread();
  if (isBusy()) {
    if (!wasAbandoned(here)) return nullptr;
    local.thread->unwinder.forget();
    local.thread->python.forget();
    local.thread->stackCache.clear();
    local.thread->predictor.close();
    noteLoss();
  }
  recordDeferred(*local.thread);
  return local.thread;
}

void RecursionGuard::defer(const DeferredEvent& event) {
  if (!isInterrupted()) return;
  if (local.deferredCount >= Thread::kMaxDeferred) return noteLoss();
  const uint32_t slot = atomicAdd(local.deferredCount, 1) - 1;
  if (slot < Thread::kMaxDeferred) local.thread->deferred[slot] = event;
}

void RecursionGuard::miss() {
  if (isInterrupted()) noteLoss();
}

void RecursionGuard::recordDeferred(Thread& thread) {
  const SignalsBlocked blocked;
  if (!markBusy(thread, reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()))) return;
  for (size_t i = 0; i < lesser<size_t>(local.deferredCount, Thread::kMaxDeferred); i++) {
    const DeferredEvent& event = thread.deferred[i];
    if (event.weight == 0) {
      removeBlock(thread, event.space, event.address);
    } else if (const Ref tally = tallyInHandler(event.space, event.pc)) {
      addBlock(thread, event.space, event.address, {event.bytes, now(), tally, 0, event.weight, thread.index});
    } else {
      noteLoss();
    }
    if (event.space == Space::Heap) thread.record->calls[static_cast<size_t>(event.call)] += greater(event.weight, 1U);
  }
  local.deferredCount = 0;
  store(thread.busyAt, 0);
  afterDeferredEvents();
}

}  // namespace tidemark
